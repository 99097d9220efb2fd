"""What `cut` and `burn` share: their keywords, the recording and its transcript, and writing media."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wordclock.batch.saved_transcripts import Transcriber
from wordclock.errors import InputError
from wordclock.formats.reading import read_transcript
from wordclock.media.picture import read_picture
from wordclock.media.recording import open_recording
from wordclock.option_hints import check_keywords
from wordclock.options import EncoderOptions, ModelOptions, Options, WriterOptions, option_names
from wordclock.outputs import Inputs, check_folder, output_path
from wordclock.speakers.names import with_names
from wordclock.terminal import Progress, ShowProgress
from wordclock.transcript import Transcript, made_with, transcribed_track

if TYPE_CHECKING:
    from wordclock.api import Model

GROUPS = ModelOptions, Options, WriterOptions, EncoderOptions


@dataclass(frozen=True)
class FootageSettings:
    """How every recording of a job is transcribed, laid out and encoded."""

    transcriber: Transcriber
    writer: WriterOptions
    encoder: EncoderOptions
    transcript: Path | None  # one that is to be used whatever its hash
    encoding: str | None
    show: ShowProgress

    @classmethod
    def pick(cls, values: Mapping[str, Any], show: ShowProgress) -> "FootageSettings":
        """Read a job's options. "model" is a name, a loaded model, or None if the user has chosen none."""
        model: Model | str | None = values.get("model")
        scheduler = getattr(model, "scheduler", None)
        named = {
            name: value for name, value in values.items() if name != "model" or (model and not scheduler)
        }
        options = Options.pick(named)
        transcriber = Transcriber(ModelOptions.pick(named), options, scheduler, is_chosen=bool(model))
        given = Path(values["transcript"]) if values.get("transcript") else None
        writer, encoder = WriterOptions.pick(values), EncoderOptions.pick(values)
        return cls(transcriber, writer, encoder, given, values.get("encoding"), show)

    @classmethod
    def of_call(cls, keywords: dict[str, Any], progress: Progress | None, *own: str) -> "FootageSettings":
        """Read the keywords of a Python call. A slip can also be hinted at one of its `own` parameters."""
        check_keywords(keywords, {*option_names(*GROUPS), "transcript", "encoding", *own})
        return cls.pick(keywords, lambda label, done, total: progress and progress(done, total or done))


class Footage:
    """A recording that is to be edited. `stem` is where its outputs go, without their extensions."""

    def __init__(
        self, path: Path, stem: Path, settings: FootageSettings, inputs: Iterable[Path] = ()
    ) -> None:
        if os.path.exists(path) and not os.path.isfile(path):
            raise InputError(f"{path}: it is not a file")
        self.path, self.stem, self.settings = path, stem, settings
        self.recording = open_recording(path, settings.transcriber.options.track)
        self.picture = read_picture(self.recording)
        self._inputs = Inputs([path, *inputs, *filter(None, [settings.transcript])])

    def transcript(self, save: bool = True) -> Transcript:
        """Return the given, saved or new transcript. From then on `recording` is the track that it is of."""
        settings = self.settings
        if settings.transcript:
            transcript = read_transcript(settings.transcript, settings.encoding)
        else:
            progress = self.progress("transcribing")
            _, transcript = settings.transcriber.transcript(self.path, self.stem, progress, save)
        if not settings.transcript and (track := transcribed_track(transcript)):
            self.recording = self.recording.track(track)
        options, used = settings.transcriber.options, made_with(transcript).get("speaker_names")
        is_named = (tuple(used) if isinstance(used, list) else used) == options.speaker_names
        return transcript if is_named else with_names(transcript, options.names)

    def progress(self, step: str) -> Progress:
        return lambda done, total: self.settings.show(f"{step} {self.path.name}", done, total)

    def output(self, extension: str) -> Path:
        check_folder(self.stem.parent)
        return output_path(self.stem.parent, self.stem.name, extension, self._inputs)
