"""Small helpers for results. `get_writer` and `format_timestamp` are where openai-whisper has them."""

import logging
from collections.abc import Iterable

from wordclock.formats import get_writer
from wordclock.formats.stamps import clock_stamp
from wordclock.transcript import Notice, Segment

__all__ = ["format_timestamp", "get_writer"]

log = logging.getLogger("wordclock")


def format_timestamp(seconds: float, always_include_hours: bool = False, decimal_marker: str = ".") -> str:
    stamp = clock_stamp(round(seconds * 1000), decimal_marker)
    return stamp if always_include_hours else stamp.removeprefix("00:")


def stamped_line(segment: Segment) -> str:
    start, end = format_timestamp(segment["start"]), format_timestamp(segment["end"])
    return f"[{start} --> {end}] {segment['text'].strip()}"


def log_warnings(name: str, warnings: Iterable[Notice]) -> None:
    for notice in warnings:
        log.warning("%s: %.1f to %.1f s: %s", name, notice["start"], notice["end"], notice["message"])
