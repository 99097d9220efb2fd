"""How large captions are, and where they stand, on a picture of a given shape."""

from typing import NamedTuple
from unicodedata import east_asian_width

from wordclock.options import WriterOptions
from wordclock.subtitles.styles import HOUSES
from wordclock.text.spacing import graphemes

SHORT_SIDE = 1080  # sizes and margins are pixels of a picture whose shorter side is this long
LANDSCAPE, PORTRAIT = (1920, 1080), (1080, 1920)
ALIGNMENTS = {"bottom": 2, "middle": 5, "top": 8}
# Widths of letters as shares of the font size, measured on Arial Bold and rounded up.
WIDE, CAPITAL, SMALL, THIN = 1.0, 0.68, 0.54, 0.3
BROAD_LETTERS, THIN_LETTERS = "mwMW%@—жмшщыюфЖМШЩЫЮФ", " iljtfrI.,:;!'’|-()"
USUAL_LETTER = 0.42  # the mean in running text of regular weight


class Look(NamedTuple):
    width: int
    height: int
    size: int
    outline: float
    is_bold: bool
    alignment: int
    side: int  # the margin at the left and at the right
    margin: int  # from the top or the bottom

    def size_for(self, lines: list[str]) -> int:
        """Return the font size, or a smaller one at which the widest line stays within the margins."""
        widest = max(sum(map(_width, graphemes(line))) for line in lines)
        return max(min(self.size, int((self.width - 2 * self.side) / max(widest, 1))), 1)


def _width(letter: str) -> float:
    if letter in THIN_LETTERS:
        return THIN
    if east_asian_width(letter[0]) in "WF":
        return WIDE
    return 0.85 if letter in BROAD_LETTERS else CAPITAL if letter.isupper() else SMALL


def look_of(options: WriterOptions, picture: tuple[int, int]) -> Look:
    width, height = (round(side * SHORT_SIDE / min(picture)) for side in picture)
    is_social, is_tall = options.style == "social", height > 1.5 * width
    if is_social:
        # The apps cover up to 35% of an upright picture at the bottom, 14% at the top and 13% at the right.
        size, side = 110, 140 if is_tall else 60
        margin = round(height * (0.14 if options.position == "top" or not is_tall else 0.35))
    else:
        side, margin = 60, round(height * 420 / 1920) if is_tall else 60
        letters = options.max_line_width or HOUSES[options.style].line_width
        size = max(min(66, int((width - 2 * side) / (USUAL_LETTER * letters))), 44)
    size = options.font_size or size
    outline = round(size / (14 if is_social else 22), 1)
    margin = margin if options.margin is None else options.margin
    return Look(width, height, size, outline, is_social, ALIGNMENTS[options.position], side, margin)
