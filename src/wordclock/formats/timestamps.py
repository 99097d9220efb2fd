"""Whole milliseconds as each format writes them."""

from wordclock.transcript import Segment

JOINER = "\u2060"  # has no width; formats without escapes use it to keep text from being read as markup
RIGHT_TO_LEFT_START, RIGHT_TO_LEFT_END = "\u202b", "\u202c"


def centiseconds(ms: int) -> int:
    return (ms + 5) // 10


def clock_stamp(ms: int, mark: str = ".") -> str:
    return f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}{mark}{ms % 1000:03}"


def srt_stamp(ms: int) -> str:
    return clock_stamp(ms, ",")


def vtt_stamp(ms: int) -> str:
    return clock_stamp(ms).removeprefix("00:")


def ass_stamp(ms: int) -> str:
    return clock_stamp(10 * centiseconds(ms))[:-1].removeprefix("0")


def lrc_stamp(ms: int) -> str:
    minutes, rest = divmod(centiseconds(ms), 6000)
    return f"{minutes:02}:{rest // 100:02}.{rest % 100:02}"


def seconds_stamp(ms: int) -> str:
    return f"{ms // 1000}.{ms % 1000:03}"


def format_timestamp(seconds: float, always_include_hours: bool = False, decimal_marker: str = ".") -> str:
    stamp = clock_stamp(round(seconds * 1000), decimal_marker)
    return stamp if always_include_hours else stamp.removeprefix("00:")


def stamped_line(segment: Segment) -> str:
    start, end = format_timestamp(segment["start"]), format_timestamp(segment["end"])
    return f"[{start} --> {end}] {segment['text'].strip()}"
