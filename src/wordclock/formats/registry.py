"""The formats by name, and the text of a transcript in any of them."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from importlib import import_module
from pathlib import Path

from wordclock.errors import UsageError
from wordclock.options import WriterOptions
from wordclock.transcript import Transcript

BASIC_FORMATS = ("txt", "vtt", "srt", "tsv", "json")
# Modules are named, not imported, so that a command loads only what it writes.
FORMATS = {
    name: f"{__package__}.{name}"
    for name in (*BASIC_FORMATS, "ass", "ttml", "lrc", "textgrid", "ctm", "rttm", "html", "md", "docx")
}
LABELLED_IN_TEXT = ("srt", "lrc")  # they have no other place for a speaker's name

Render = Callable[[str, Path | None], str | bytes]  # format, output -> text, or the bytes of docx


def expand_formats(names: Iterable[str]) -> list[str]:
    """Return the formats that `names` ask for, each once, in order. `all` is the five basic ones."""
    chosen = [each for name in map(str.lower, names) for each in (BASIC_FORMATS if name == "all" else [name])]
    for name in chosen:
        if name not in FORMATS:
            raise UsageError(f"unknown format {name!r}; choose from {', '.join(FORMATS)} or all")
    return list(dict.fromkeys(chosen))


def renderer(
    transcript: Transcript, options: WriterOptions, media: Path | None = None, is_draft: bool = False
) -> Render:
    """Return a function that renders this transcript in any format, and lays out its cues only once."""
    from wordclock.formats.render_input import RenderInput
    from wordclock.formats.speaker_labels import wants_labels, with_labels
    from wordclock.subtitles.broadcast import for_recording
    from wordclock.subtitles.layout import lay_out

    options = for_recording(options, media)
    labelled = with_labels(transcript) if wants_labels(transcript, options) else transcript
    cues = cache(partial(lay_out, transcript, options))
    labelled_cues = cues if labelled is transcript else cache(partial(lay_out, labelled, options))

    def text(format: str, output: Path | None) -> str | bytes:
        (name,) = expand_formats([format])
        shown, its_cues = (labelled, labelled_cues) if name in LABELLED_IN_TEXT else (transcript, cues)
        return import_module(FORMATS[name]).render(
            RenderInput(shown, options, media, output, its_cues, is_draft)
        )

    return text


def render(
    format: str,
    transcript: Transcript,
    options: WriterOptions,
    media: Path | None = None,
    output: Path | None = None,
) -> str | bytes:
    """Return the content of a file. `media` is the recording, and `output` is where it will be saved."""
    return renderer(transcript, options, media)(format, output)
