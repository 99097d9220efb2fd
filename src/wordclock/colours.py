"""Colours as users write them, and as an HDR picture has to hold them."""

import re
from math import log, sqrt

from wordclock.errors import UsageError

NAMES = {
    **{"white": "#FFFFFF", "black": "#000000", "gray": "#808080", "grey": "#808080", "red": "#FF0000"},
    **{"orange": "#FFA500", "gold": "#FFD700", "yellow": "#FFFF00", "lime": "#00FF00", "green": "#008000"},
    **{"cyan": "#00FFFF", "blue": "#0000FF", "purple": "#800080", "magenta": "#FF00FF", "pink": "#FFC0CB"},
}
TO_BT2020 = (0.6274, 0.3293, 0.0433), (0.0691, 0.9195, 0.0114), (0.0164, 0.0880, 0.8956)  # ITU-R BT.2087
# The white of graphics as a share of the brightest light, from ITU-R BT.2408: 203 nits, or 75% in HLG.
GRAPHICS_WHITE = {"pq": 0.0203, "hlg": 0.265}


def rgb(colour: str) -> bytes:
    """Read #RRGGBB, with or without the #, or one of CSS's common names."""
    if not (match := re.fullmatch(r"#?([0-9a-fA-F]{6})", NAMES.get(colour.lower(), colour))):
        raise UsageError(f"a colour must be like #FFD700 or one of {', '.join(NAMES)}, not {colour!r}")
    return bytes.fromhex(match[1])


def in_hdr(colour: str, transfer: str) -> str:
    """Return the values that show a colour in a "pq" or "hlg" picture, where full white would dazzle."""
    linear = [(value / 255) ** 2.4 for value in rgb(colour)]
    wide = (sum(weight * value for weight, value in zip(row, linear, strict=True)) for row in TO_BT2020)
    encode = _pq if transfer == "pq" else _hlg
    return "#" + bytes(round(255 * encode(light * GRAPHICS_WHITE[transfer])) for light in wide).hex()


def _pq(light: float) -> float:
    power = light**0.1593017578125  # the constants here and below are those of ITU-R BT.2100
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def _hlg(light: float) -> float:
    return sqrt(3 * light) if light <= 1 / 12 else 0.17883277 * log(12 * light - 0.28466892) + 0.55991073
