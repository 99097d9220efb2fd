"""File formats: one module each, with a `render(job)`, behind one table."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, TextIO, cast

from wordclock.errors import UsageError
from wordclock.options import WriterOptions
from wordclock.transcript import Transcript

# Modules are named, not imported, so that a command loads only what it writes.
FORMATS = {
    name: f"{__name__}.{name}"
    for name in ("txt", "vtt", "srt", "tsv", "json", "ass", "ttml", "lrc", "textgrid", "ctm", "html")
}
BASIC_FORMATS = ("txt", "vtt", "srt", "tsv", "json")


def expand_formats(names: Iterable[str]) -> list[str]:
    """The formats that `names` ask for, each once, in order. `all` is the five basic ones."""
    chosen = [each for name in map(str.lower, names) for each in (BASIC_FORMATS if name == "all" else [name])]
    for name in chosen:
        if name not in FORMATS:
            raise UsageError(f"unknown format {name!r}; choose from {', '.join(FORMATS)} or all")
    return list(dict.fromkeys(chosen))


def renderer(
    transcript: Transcript, options: WriterOptions, media: Path | None = None
) -> Callable[[str, Path | None], str]:
    """`render` for one transcript, as a function of format and output that lays out its cues only once."""
    from wordclock.formats.job import Job
    from wordclock.subtitles.layout import lay_out

    cues = cache(partial(lay_out, transcript, options))

    def text(format: str, output: Path | None) -> str:
        (name,) = expand_formats([format])
        return import_module(FORMATS[name]).render(Job(transcript, options, media, output, cues))

    return text


def render(
    format: str,
    transcript: Transcript,
    options: WriterOptions,
    media: Path | None = None,
    output: Path | None = None,
) -> str:
    """The text of a file. `media` is the recording, and `output` is where the text will be saved."""
    return renderer(transcript, options, media)(format, output)


class Writer:
    """Called as openai-whisper's writers are, on our results or on its."""

    def __init__(self, format: str, output_dir: str | PathLike[str]) -> None:
        self.formats = expand_formats([format])
        self.output_dir = Path(output_dir)

    def __call__(
        self,
        result: Mapping[str, Any],
        audio_path: str | PathLike[str],
        options: Mapping[str, Any] | None = None,
        **writer_options: Any,
    ) -> None:
        from wordclock.outputs import output_path, write_output

        media = Path(audio_path)
        text = _result_renderer(result, _writer_options(options, writer_options), media)
        for format in self.formats:
            path = output_path(self.output_dir, media.stem, format, [media])
            write_output(path, text(format, path))

    def write_result(
        self,
        result: Mapping[str, Any],
        file: TextIO,
        options: Mapping[str, Any] | None = None,
        **writer_options: Any,
    ) -> None:
        if len(self.formats) > 1:
            raise UsageError("one file holds one format; ask get_writer for that format, not for all")
        file.write(
            _result_renderer(result, _writer_options(options, writer_options), None)(self.formats[0], None)
        )


def _result_renderer(
    result: Mapping[str, Any], options: WriterOptions, media: Path | None
) -> Callable[[str, Path | None], str]:
    from wordclock.formats.foreign import as_transcript

    # The json file is the result as it was given, with whatever its caller has added.
    given, checked = (
        renderer(cast(Transcript, result), options),
        renderer(as_transcript(result), options, media),
    )
    return lambda format, output: (given if format == "json" else checked)(format, output)


def _writer_options(options: Mapping[str, Any] | None, keywords: Mapping[str, Any]) -> WriterOptions:
    # openai-whisper's callers pass every command-line argument in the mapping, and None or 0 for "not set".
    given = {name: value for source in (options or {}, keywords) for name, value in source.items() if value}
    if unknown := keywords.keys() - WriterOptions.__dataclass_fields__.keys():
        raise UsageError(f"unknown writer option {min(unknown)!r}")
    return WriterOptions.pick(given)


def get_writer(output_format: str, output_dir: str | PathLike[str]) -> Writer:
    return Writer(output_format, output_dir)
