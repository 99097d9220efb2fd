"""`cut`: a recording without its fillers, long pauses and unwanted words, with all that goes with it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wordclock.batch import resume
from wordclock.batch.footage import Footage, FootageSettings
from wordclock.editing.cut_edges import Frames
from wordclock.editing.cut_plan import chosen_words, planned_cuts, spoken_over
from wordclock.editing.cut_transcript import cut_transcript
from wordclock.editing.draft import Token, tokens_of
from wordclock.errors import InputError, UsageError
from wordclock.formats import FORMATS, expand_formats, renderer
from wordclock.formats.timelines.timeline import TIMELINE_FORMATS, timeline_of, timeline_rate, timeline_writer
from wordclock.media.cut_writer import write_cut
from wordclock.media.edit_list import EditList
from wordclock.media.encoders import container_for
from wordclock.media.source import Source
from wordclock.options import CutOptions, option_names
from wordclock.outputs import keep_as_backup, write_output
from wordclock.subtitles.broadcast import for_recording
from wordclock.terminal import Progress, log
from wordclock.transcript import (
    Cut,
    Transcript,
    has_word_times,
    is_translation,
)

if TYPE_CHECKING:
    from wordclock.api import Model

SLOWEST_FOLLOWED = 20  # frames a second; the edges of words cannot be rounded to longer frames


@dataclass
class CutResult:
    cuts: list[Cut]  # on the recording's clock
    transcript: Transcript  # on the new timeline
    original_duration: float
    words: dict[str, int]  # how many went, for each reason
    files: list[Path] = field(default_factory=list)
    media: Path | None = None


@dataclass(frozen=True)
class CutRequest:
    options: CutOptions
    text: str | None
    formats: list[str]  # besides the media

    @classmethod
    def of(
        cls,
        options: CutOptions,
        text: str | PathLike[str] | None,
        formats: Iterable[str],
        encoding: str | None,
    ) -> "CutRequest":
        names = [name.lower() for name in ([formats] if isinstance(formats, str) else formats)]
        if unknown := [name for name in names if name not in (*FORMATS, *TIMELINE_FORMATS, "all")]:
            known = ", ".join([*TIMELINE_FORMATS, *FORMATS])
            raise UsageError(f"unknown format {unknown[0]!r}; choose from {known} or all")
        timelines = list(dict.fromkeys(name for name in names if name in TIMELINE_FORMATS))
        for name in timelines:
            timeline_writer(name)  # a missing package is named before any work
        if options.timeline_only and not timelines:
            raise UsageError("timeline_only needs a timeline format: edl, fcpxml, xml or otio")
        others = expand_formats(["json", *([name for name in names if name not in timelines] or ["srt"])])
        if text is None:
            return cls(options, None, timelines + others)
        from wordclock.editing.corrections import read_fixed_text

        return cls(options, read_fixed_text(text, encoding), timelines + others)

    @property
    def timelines(self) -> list[str]:
        return [name for name in self.formats if name in TIMELINE_FORMATS]


def cut(
    recording: str | PathLike[str],
    output_dir: str | PathLike[str] = ".",
    *,
    fillers: bool = False,
    max_pause: float | None = None,
    text: str | PathLike[str] | None = None,
    formats: Iterable[str] = (),
    timeline_only: bool = False,
    dry_run: bool = False,
    model: "Model | str | None" = None,
    progress: Progress | None = None,
    **options: Any,
) -> CutResult:
    """Remove fillers, long pauses, struck words and what `text` leaves out, as `wordclock cut` does.

    `text` is the text to keep, or the Path of a file that holds it. `options` are the command's other flags.
    """
    keywords, path = {"verbatim": fillers} | options | {"model": model}, Path(recording)
    settings = FootageSettings.of_call(keywords, progress, *option_names(CutOptions), "text", "formats")
    request = CutRequest.of(
        CutOptions(fillers, max_pause, timeline_only, dry_run), text, formats, settings.encoding
    )
    inputs = [Path(text)] if isinstance(text, PathLike) else []
    return cut_footage(Footage(path, Path(output_dir, path.stem), settings, inputs), request)


def cut_footage(footage: Footage, request: CutRequest) -> CutResult:
    transcript = _transcript(footage, request.options)
    tokens = tokens_of(transcript)
    reasons = _chosen(footage, transcript, tokens, request)
    cuts = planned_cuts(transcript, tokens, reasons, request.options.max_pause, _frames(footage, request))
    if request.options.max_pause is not None:
        _warn_of_other_tracks(footage)
    edits = EditList([(each["start"], each["end"]) for each in cuts], transcript["duration"])
    if not edits.stretches:
        raise InputError(f"{footage.path}: nothing would be left of it")
    moved: Transcript = {**cut_transcript(transcript, tokens, reasons, edits), "cuts": cuts}
    result = CutResult(cuts, moved, transcript["duration"], dict(Counter(reasons.values())))
    if not request.options.dry_run:
        _write(footage, request, edits, result)
    return result


def _transcript(footage: Footage, options: CutOptions) -> Transcript:
    transcript = footage.transcript(save=not options.dry_run)
    if not has_word_times(transcript):
        raise InputError(f"{footage.path}: its transcript has no word times; wordclock align adds them")
    if "provenance" not in transcript:  # another tool's, which ends with its last word
        transcript["duration"] = max(transcript["duration"], footage.recording.expected_duration or 0)
    elif is_translation(transcript):
        raise InputError(f"{footage.path}: its transcript is a translation, whose words were never spoken")
    if not options.fillers:
        return transcript
    transcriber = footage.settings.transcriber
    return transcriber.with_fillers(footage.path, transcript, footage.progress("finding fillers in"))


def _chosen(
    footage: Footage, transcript: Transcript, tokens: list[Token], request: CutRequest
) -> dict[Token, str]:
    missing: set[Token] = set()
    if request.text is not None:
        from wordclock.editing.left_out import left_out

        missing = left_out(tokens, request.text, transcript["language"])
    reasons = chosen_words(tokens, request.options.fillers, missing)
    if not (reasons or request.options.fillers or request.text or request.options.max_pause is not None):
        raise UsageError(
            f"{footage.path}: no word is struck out, so say what to cut with --fillers, --max_pause or --text"
        )
    if spared := spoken_over(tokens, reasons):
        log.warning(
            "%s: words that someone else speaks over stay, such as %r at %.1f s (%d in all)",
            *(footage.path, spared[0].text.strip(), spared[0].word["start"], len(spared)),
        )
    for token in spared:
        del reasons[token]
    return reasons


def _warn_of_other_tracks(footage: Footage) -> None:
    with footage.recording.container() as container:
        tracks = [track.index for track in container.streams.audio if track.codec_context]
    if tracks[1:]:
        log.warning(
            "%s: pauses are those of audio track %d alone, so speech on another track can be cut",
            *(footage.path, tracks.index(footage.recording.index) + 1),
        )


def _frames(footage: Footage, request: CutRequest) -> Frames | None:
    """Return the frames that cuts are to be counted in, if a picture or a timeline has any."""
    picture = footage.picture
    if not request.timelines and not (picture and picture.is_steady and picture.rate >= SLOWEST_FOLLOWED):
        return None
    rate = timeline_rate(picture, footage.settings.writer.frame_rate)
    return Frames(float(rate), picture.start if picture else 0.0)


def _write(footage: Footage, request: CutRequest, edits: EditList, result: CutResult) -> None:
    """Write every output. Timelines come first, to be of use while the media is being encoded."""
    settings = footage.settings
    if request.timelines:
        timeline = timeline_of(footage.recording, footage.picture, edits, settings.writer.frame_rate)
        for format in request.timelines:
            _save(footage.output(f"cut.{format}"), timeline_writer(format)(timeline), result)
    sha256 = ""
    if not request.options.timeline_only:
        extension, muxer = container_for(footage.path.suffix[1:], footage.picture)
        result.media, progress = footage.output(f"cut.{extension}"), footage.progress("cutting")
        write_cut(footage.recording, footage.picture, edits, result.media, muxer, settings.encoder, progress)
        result.files.append(result.media)
        sha256 = Source(result.media).sha256()
    if "provenance" in result.transcript:  # it is the new file's transcript now
        result.transcript["provenance"] = {**result.transcript["provenance"], "audio_sha256": sha256}
    render = page = renderer(result.transcript, settings.writer, result.media or footage.path)
    if not result.media:  # the original has the right picture and frame rate, but a page must not play it
        page = renderer(result.transcript, for_recording(settings.writer, footage.path))
    for format in request.formats[len(request.timelines) :]:
        path = footage.output(f"cut.{format}")
        _save(path, (page if format == "html" else render)(format, path), result)


def _save(path: Path, content: str | bytes, result: CutResult) -> None:
    """Write one output. A transcript that was saved again since the last cut is kept, for its corrections."""
    key = resume.fingerprint("cut", str(path.resolve()))
    if path.suffix == ".json" and path.is_file() and not resume.is_finished(key, [path]):
        keep_as_backup(path)
    write_output(path, content)
    if path.suffix == ".json":
        resume.mark_finished(key, [path])
    result.files.append(path)
