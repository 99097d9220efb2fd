"""Which recordings have subtitles already, in the language that they would get."""

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import av
from av.stream import Disposition, Stream
from av.subtitles.subtitle import AssSubtitle

from wordclock.batch.resume import fingerprint
from wordclock.batch.store import signature
from wordclock.batch.text_files import SUBTITLES, texts_by_owner
from wordclock.errors import InputError
from wordclock.media.recording import Recording, open_recording
from wordclock.options import ModelOptions, Options
from wordclock.storage import cached_fact
from wordclock.terminal import log
from wordclock.text.languages import LANGUAGES, language_code, language_codes

if TYPE_CHECKING:
    from wordclock.pipeline.scheduler import Scheduler

SIDECARS = (*SUBTITLES, ".sub", ".idx", ".sup", ".smi")
PARTIAL = re.compile(r"\b(forced|foreign|signs)\b", re.IGNORECASE)  # they translate a few lines only
SAMPLED_CUES = 40  # of subtitles that do not name their language
SAMPLED_SPEECH = 60.0  # seconds, so that a foreign greeting does not decide


class SubtitleFinder:
    """Reads each folder once, and loads the model only for a recording whose language is not stated."""

    def __init__(self, model_options: ModelOptions, options: Options) -> None:
        self._model_options, self._options = model_options, options
        self.scheduler: Scheduler | None = None
        self._sidecars = cache(partial(texts_by_owner, extensions=SIDECARS))

    def is_subtitled(self, path: Path) -> bool:
        """Return whether it has subtitles. A file that cannot be read is left for its job to report."""
        with suppress(InputError):
            recording = open_recording(path, self._options.track)
            wanted = cache(partial(self._language, path, recording))
            for language, place in self._subtitles(path, recording):
                if language and language == wanted():
                    log.info("%s: it has %s subtitles %s", path, LANGUAGES[language].title(), place)
                    return True
        return False

    def _subtitles(self, path: Path, recording: Recording) -> Iterator[tuple[str | None, str]]:
        for sidecar in self._sidecars(path.parent).get(path.stem, ()):
            if not PARTIAL.search(tags := sidecar.stem.removeprefix(path.stem)):
                yield _sidecar_language(sidecar, tags), f"in {sidecar.name}"
        with recording.container() as container:
            whole = [stream for stream in container.streams.subtitles if not _is_partial(stream)]
            tagged = [(stream.index, stream.language) for stream in whole]
        for index, tag in tagged:
            is_tagged = tag and tag != "und"
            yield language_code(tag or "") if is_tagged else _track_language(recording, index), "inside it"

    def _language(self, path: Path, recording: Recording) -> str | None:
        """Return the language that new subtitles would have."""
        allowed = ["en"] if self._options.task == "translate" else language_codes(self._options.language)
        if len(allowed) == 1:
            return allowed[0]
        with recording.container() as container:
            stated = language_code(container.streams[recording.index].language or "")
        if stated and stated in (allowed or [stated]):
            return stated
        name = fingerprint(str(path.resolve()), signature(path), recording.index, allowed)
        return cached_fact("languages", name, partial(self._spoken_language, recording))

    def _spoken_language(self, recording: Recording) -> str | None:
        from wordclock.pipeline.scheduler import load_scheduler
        from wordclock.pipeline.transcribe_job import Input, TranscribeJob, main_language

        self.scheduler = scheduler = self.scheduler or load_scheduler(self._model_options)
        options = Options(language=self._options.language)
        job = TranscribeJob(scheduler.models.recognizer, Input(scheduler.loader, recording, options))
        job.starts_small = True
        with closing(scheduler.run([job])) as advancing:
            for _ in advancing:
                if sum(segment["end"] - segment["start"] for segment in job.segments) > SAMPLED_SPEECH:
                    break
        return main_language(job.segments, "") or None


def _is_partial(stream: Stream) -> bool:
    return Disposition.forced in stream.disposition or bool(PARTIAL.search(stream.metadata.get("title", "")))


def _sidecar_language(path: Path, tags: str) -> str | None:
    """Go by the first language in the name, since Film.en.hi.srt is English for the hard of hearing."""
    from wordclock.formats.reading import read_transcript

    with suppress(InputError, OSError):
        if not path.stat().st_size:
            return None
        named = next(filter(None, map(language_code, tags.split("."))), None)
        # Any Latin code page shows the language well enough.
        for encoding in () if named else (None, "latin-1"):
            with suppress(InputError):
                return _text_language(read_transcript(path, encoding)["text"])
        return named
    return None


def _track_language(recording: Recording, index: int) -> str | None:
    with suppress(av.FFmpegError), recording.container() as container:
        stream = next(each for each in container.streams.subtitles if each.index == index)
        if stream.codec_context and stream.codec_context.codec.text_sub:
            packets = islice((packet for packet in container.demux(stream) if packet.size), SAMPLED_CUES)
            cues = [cue for packet in packets for cue in stream.decode(packet)]
            lines = [cue.dialogue for cue in cues if isinstance(cue, AssSubtitle)]
            return _text_language(b" ".join(lines).decode(errors="replace"))
    return None


def _text_language(text: str) -> str | None:
    import py3langid

    return language_code(py3langid.classify(text[:4000])[0]) if text.strip() else None
