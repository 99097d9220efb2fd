"""House styles: how wide, how long and how fast a cue may be, per language."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from math import ceil
from unicodedata import category, east_asian_width

from wordclock.options import WriterOptions
from wordclock.text.languages import language_code
from wordclock.text.spacing import graphemes

FILM = Fraction(24000, 1001)  # the slowest common rate, so a gap in its frames is long enough at any


@dataclass(frozen=True)
class Style:
    """Times are milliseconds. Widths are in the style's own characters."""

    line_width: int = 42
    line_count: int = 2
    most_words: int | None = None  # in a cue
    characters_a_second: int = 17
    words_a_minute: int | None = None  # when set, reading speed is counted in words
    shortest: int = 834
    longest: int = 7000
    linger: int = 500  # how long a cue may stay after its last sound
    gap_frames: int = 0  # between cues that follow each other directly
    clear_gap: int = 500  # any gap shorter than this is closed
    dash: str = "- "  # opens the lines of a cue that two speakers share
    dashes_first_line: bool = True
    spaces_for_marks: bool = False  # in place of 、 and 。
    wide: float = 2
    narrow: float = 1
    wide_classes: tuple[str, ...] = ("W", "F")  # of Unicode's East Asian width
    fps: Fraction | None = None

    @cached_property
    def gap(self) -> int:
        return ceil(1000 * self.gap_frames / (self.fps or FILM))

    def width(self, text: str) -> float:
        if text.isascii():
            return len(text) * self.narrow
        wide, narrow = _count_graphemes(text, self.wide_classes)
        return wide * self.wide + narrow * self.narrow

    def reading_time(self, width: float, words: int) -> float:
        if self.words_a_minute:
            return 60_000 * words / self.words_a_minute
        return 1000 * width / self.characters_a_second


HOUSES = {
    "default": Style(),
    "netflix": Style(gap_frames=2),
    "bbc": Style(line_width=37, words_a_minute=180, clear_gap=1000),
    "vertical": Style(line_width=25, line_count=3),
    "social": Style(line_width=15, most_words=4, shortest=100, longest=3000, linger=300, clear_gap=300),
}
CHINESE = Style(line_width=16, characters_a_second=9, wide=1)
SCRIPTS = {
    "zh": CHINESE,
    "yue": CHINESE,
    "ja": Style(line_width=13, characters_a_second=4, wide=1, narrow=0.5, wide_classes=("W", "F", "A")),
    "ko": Style(line_width=16, characters_a_second=12, wide=1, narrow=0.5),
    "th": Style(line_width=35),
}
# From Subtitle Edit's checker for Netflix's guides.
READING_SPEEDS = {"en": 20, "ar": 20, "hi": 22}
SPACED_DASH = frozenset("ar bg cs es fr hu id it ko ms pl pt ro ru sk th vi".split())  # noqa: SIM905
SECOND_LINE_DASH = frozenset({"bg", "fi", "he", "nl", "sr"})


@lru_cache(maxsize=1 << 14)
def _count_graphemes(text: str, wide_classes: tuple[str, ...]) -> tuple[int, int]:
    visible = [cluster for cluster in graphemes(text) if category(cluster[0]) != "Cf"]
    wide = sum(east_asian_width(cluster[0]) in wide_classes for cluster in visible)
    return wide, len(visible) - wide


def house_style(options: WriterOptions, language: str) -> Style:
    style, code = HOUSES[options.style], language_code(language)
    if code in READING_SPEEDS:
        style = replace(style, characters_a_second=READING_SPEEDS[code])
    elif code in SCRIPTS and options.style == "social":
        # Their words are a syllable or two, so the width alone limits a cue.
        style = replace(style, most_words=None, line_width=16)
    elif code in SCRIPTS and options.style != "default":
        script = SCRIPTS[code]
        fitting = style.line_width * script.wide // style.wide
        style = replace(
            script,
            line_width=min(script.line_width, int(fitting)),
            line_count=style.line_count,
            gap_frames=style.gap_frames,
            clear_gap=style.clear_gap,
        )
    if options.style == "netflix":
        dash, on_both = "- " if code in SPACED_DASH else "-", code not in SECOND_LINE_DASH
        style = replace(style, dash=dash, dashes_first_line=on_both, spaces_for_marks=code == "ja")
    return replace(
        style,
        line_width=options.max_line_width or style.line_width,
        line_count=options.max_line_count or style.line_count,
        fps=options.frame_rate,
    )
