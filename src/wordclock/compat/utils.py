"""The writer classes and small helpers of openai-whisper's `utils` module."""

from collections.abc import Mapping, Sequence
from io import StringIO
from os import PathLike
from pathlib import Path
from typing import IO, Any

from wordclock.formats import get_writer
from wordclock.formats.timestamps import format_timestamp

__all__ = [
    "ResultWriter",
    "WriteJSON",
    "WriteSRT",
    "WriteTSV",
    "WriteTXT",
    "WriteVTT",
    "format_timestamp",
    "get_end",
    "get_start",
    "get_writer",
    "optional_float",
    "optional_int",
    "str2bool",
]

Segments = Sequence[Mapping[str, Any]]


class ResultWriter:
    """Writes the format that `extension` names. A subclass may have a `write_result` of its own instead."""

    extension: str

    def __init__(self, output_dir: str | PathLike[str]) -> None:
        self.output_dir = output_dir

    def __call__(
        self, result: Any, audio_path: str | PathLike[str], options: Any = None, **more: Any
    ) -> None:
        if type(self).write_result is ResultWriter.write_result:
            return get_writer(self.extension, self.output_dir)(result, audio_path, options, **more)
        from wordclock.outputs import output_path, write_output

        media, text = Path(audio_path), StringIO()
        self.write_result(result, file=text, options=options, **more)
        write_output(output_path(Path(self.output_dir), media.stem, self.extension, [media]), text.getvalue())

    def write_result(self, result: Any, file: IO[str], options: Any = None, **more: Any) -> None:
        get_writer(self.extension, self.output_dir).write_result(result, file, options, **more)


class WriteTXT(ResultWriter):
    extension = "txt"


class WriteVTT(ResultWriter):
    extension = "vtt"


class WriteSRT(ResultWriter):
    extension = "srt"


class WriteTSV(ResultWriter):
    extension = "tsv"


class WriteJSON(ResultWriter):
    extension = "json"


def _timed_parts(segments: Segments) -> Segments:
    return [word for segment in segments for word in segment.get("words", ())] or segments


def get_start(segments: Segments) -> float | None:
    """Return the first word's start, or without words the first segment's."""
    return _timed_parts(segments)[0]["start"] if segments else None


def get_end(segments: Segments) -> float | None:
    return _timed_parts(segments)[-1]["end"] if segments else None


def str2bool(text: str) -> bool:
    if text not in ("True", "False"):
        raise ValueError(f"give True or False, not {text!r}")
    return text == "True"


def optional_int(text: str) -> int | None:
    return None if text == "None" else int(text)


def optional_float(text: str) -> float | None:
    return None if text == "None" else float(text)
