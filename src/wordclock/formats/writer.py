"""`get_writer`: openai-whisper's way to save a result."""

from collections.abc import Mapping
from io import TextIOBase
from os import PathLike
from pathlib import Path
from typing import IO, Any, cast

from wordclock.errors import UsageError
from wordclock.formats.registry import Render, expand_formats, renderer
from wordclock.options import WriterOptions, option_names
from wordclock.transcript import Transcript

OFF_MATTERS = "speaker_labels", "margin"  # for these, False and 0 differ from the default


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
        file: IO[Any],
        options: Mapping[str, Any] | None = None,
        **writer_options: Any,
    ) -> None:
        if len(self.formats) > 1:
            raise UsageError("one file holds one format; ask get_writer for that format, not for all")
        render = _result_renderer(result, _writer_options(options, writer_options), None)
        content = render(self.formats[0], None)
        if isinstance(content, bytes) and isinstance(file, TextIOBase):
            raise UsageError(f'{self.formats[0]} is not text; open its file with "wb"')
        file.write(content)


def _result_renderer(result: Mapping[str, Any], options: WriterOptions, media: Path | None) -> Render:
    from wordclock.formats.hand_edits import checked_transcript

    # The json file is the result as it was given, with whatever its caller has added.
    given = renderer(cast(Transcript, result), options)
    checked = renderer(checked_transcript(result), options, media)
    return lambda format, output: (given if format == "json" else checked)(format, output)


def _writer_options(options: Mapping[str, Any] | None, keywords: Mapping[str, Any]) -> WriterOptions:
    from wordclock.option_hints import check_keywords

    # openai-whisper's callers pass every command-line argument in the mapping, and None or 0 for "not set".
    pairs = *(options or {}).items(), *keywords.items()
    given = {name: value for name, value in pairs if value or (name in OFF_MATTERS and value is not None)}
    check_keywords(keywords, option_names(WriterOptions))
    return WriterOptions.pick(given)


def get_writer(output_format: str, output_dir: str | PathLike[str]) -> Writer:
    return Writer(output_format, output_dir)
