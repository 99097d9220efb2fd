"""What is wrong with a set of cues, by any standard and by the limits of a style."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from wordclock.options import WriterOptions
from wordclock.subtitles.cue import FrameGrid
from wordclock.subtitles.styles import Style
from wordclock.text.spacing import UNSPACED

UNREADABLE = 300  # ms; a cue shorter than this is a blink in any style
LONG_GAP = 10_000  # ms without text that are worth a look

Severity = Literal["error", "warning"]


class Finding(NamedTuple):
    severity: Severity
    kind: str
    start: float  # seconds
    end: float
    message: str
    text: str = ""
    cue: int | None = None  # counted from 1


class Caption(NamedTuple):
    """A cue as a viewer meets it."""

    number: int | None
    start: int  # ms
    end: int
    lines: list[str]
    style: Style
    placed: bool = False  # elsewhere on the screen, so free to share its time

    def finding(self, severity: Severity, kind: str, message: str) -> Finding:
        text = " / ".join(self.lines)
        return Finding(severity, kind, self.start / 1000, self.end / 1000, message, text, self.number)


def comparable(text: str) -> list[str]:
    """Return the words without case or punctuation, or single characters in a script without spaces."""
    if text.isascii():
        return re.findall(r"\w+", text.lower().replace("'", ""))
    import regex

    return regex.findall(rf"(?=\w)[{UNSPACED}]|(?:(?![{UNSPACED}])\w)+", text.casefold().replace("’", ""))


def _own_faults(caption: Caption, options: WriterOptions, precision: int) -> Iterator[Finding]:
    style, length = caption.style, caption.end - caption.start
    # Limits are errors when somebody asked for them, and advice when they are only the default.
    limit: Severity = "warning" if options.style == "default" else "error"
    widths = [style.width(line) for line in caption.lines]
    if caption.start < 0:
        yield caption.finding("error", "range", "starts before the recording")
    elif length <= 0:
        yield caption.finding("error", "order", "does not end after it starts")
    elif length < style.shortest - precision:
        message = f"lasts {length / 1000:.2f} s; the least is {style.shortest / 1000:.2f}"
        yield caption.finding("error" if length < UNREADABLE else limit, "short", message)
    elif length > style.longest + precision:
        yield caption.finding(
            limit, "long", f"lasts {length / 1000:.2f} s; the most is {style.longest / 1000:g}"
        )
    if max(widths) > style.line_width:
        message = f"a line is {max(widths):g} wide; the most is {style.line_width}"
        yield caption.finding("error" if options.max_line_width else limit, "line_width", message)
    if len(widths) > style.line_count:
        message = f"has {len(widths)} lines; the most is {style.line_count}"
        yield caption.finding("error" if options.max_line_count else limit, "line_count", message)
    if style.spaces_for_marks and re.search("[、。]", "".join(caption.lines)):
        yield caption.finding("warning", "punctuation", "has 、 or 。, for which this style takes spaces")
    words = sum(len(line.removeprefix(style.dash).split()) for line in caption.lines)
    if options.max_words_per_line and words > options.max_words_per_line:
        yield caption.finding(
            "error", "words", f"has {words} words; the most is {options.max_words_per_line}"
        )
    if 0 < length < (needed := style.reading_time(sum(widths), words)) - precision:
        most = style.words_a_minute or style.characters_a_second
        unit = "words a minute" if style.words_a_minute else "characters a second"
        yield caption.finding("warning", "speed", f"{most * needed / length:.1f} {unit}; the most is {most}")
    clock = FrameGrid.at(style.fps)
    if any(abs(clock.ms(clock.nearest(ms)) - ms) > precision for ms in (caption.start, caption.end)):
        yield caption.finding(
            "warning", "frame", f"does not start and end on frames at {options.fps} a second"
        )


def _gap_faults(
    before: Caption, caption: Caption, options: WriterOptions, precision: int
) -> Iterator[Finding]:
    style, gap = caption.style, caption.start - before.end
    if gap < 0:
        overlap = min(before.end, caption.end) - caption.start
        yield caption.finding(
            "error", "overlap", f"overlaps the cue before by {max(overlap, 0) / 1000:.3f} s"
        )
    elif gap < style.gap - precision:
        yield caption.finding(
            "error", "gap", f"{gap} ms after the cue before; the least is {style.gap_frames} frames"
        )
    elif style.gap + 2 * precision < gap < style.clear_gap - precision and options.style != "default":
        message = f"{gap} ms after the cue before; close the gap, or leave {style.clear_gap} ms"
        yield caption.finding("warning", "flicker", message)
    elif gap >= LONG_GAP:
        yield Finding(
            "warning", "long_gap", before.end / 1000, caption.start / 1000, f"no text for {gap / 1000:.0f} s"
        )


def _repeat(before: Caption, caption: Caption) -> Iterator[Finding]:
    """Report text that ends one cue and opens the next, as where another tool joined two windows."""
    first, second = comparable(" ".join(before.lines)), comparable(" ".join(caption.lines))
    sizes = range(min(len(first), len(second)), 0, -1)
    shared = next((size for size in sizes if first[-size:] == second[:size]), 0)
    if caption.start - before.end < 1000 and (shared >= 3 or (shared == 2 and first == second)):
        yield caption.finding("warning", "repeat", "repeats the end of the cue before")


def check_cues(captions: list[Caption], options: WriterOptions, precision: int = 1) -> Iterator[Finding]:
    """Yield the faults of the cues. `precision` is the step, in ms, of the times in the file."""
    before = latest = None  # the last cue in the usual place, and the one there that ends last
    for caption in captions:
        yield from _own_faults(caption, options, precision)
        if caption.placed:
            continue
        if before and latest:
            if caption.start < before.start:
                yield caption.finding("error", "order", "starts before the cue before it")
                latest = caption
            else:
                yield from _gap_faults(latest, caption, options, precision)
                yield from _repeat(before, caption)
        before, latest = caption, latest if latest and latest.end > caption.end else caption
