"""The fonts of burnt captions: one that is given as a file, and what libass says of those that it finds."""

import re
import unicodedata
from pathlib import Path

from wordclock.errors import InputError, OutputError, UsageError
from wordclock.media.ffmpeg_program import INSTALL
from wordclock.terminal import log

FONT_FILES = (".ttf", ".otf", ".ttc")
MISSING_GLYPH = re.compile(r"fontselect: failed to find any fallback with glyph 0x([0-9A-Fa-f]+)")
CHOSEN_FONT = re.compile(r"fontselect: \(.*\) -> (.*)")


def font_family(path: Path) -> str:
    """Return the name by which subtitles ask for the font in a file."""
    try:
        from fontTools.ttLib import TTFont, TTLibError
    except ImportError:
        raise UsageError(f"a font file needs fontTools; {INSTALL}") from None
    try:
        with TTFont(path, fontNumber=0, lazy=True) as font:
            if family := font["name"].getDebugName(1):
                return family
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (TTLibError, KeyError):
        pass
    raise InputError(f"{path}: it is not a TrueType or OpenType font")


class FontWatch:
    """Reads libass's messages, and stops a job in which letters would be drawn as empty boxes."""

    def __init__(self, asked_for: str | None) -> None:
        self._asked_for, self._missing = asked_for, set[str]()

    def __call__(self, message: str) -> None:
        if missing := MISSING_GLYPH.search(message):
            self._lacks(chr(int(missing[1], 16)))
        elif self._asked_for and (chosen := CHOSEN_FONT.search(message)):
            if _letters(self._asked_for)[:5] not in _letters(chosen[1]):
                used = chosen[1].rpartition(", ")[2].strip()
                log.warning("the font %r is not installed, so %s is used", self._asked_for, used)
            self._asked_for = None

    def _lacks(self, character: str) -> None:
        name = f"{character} ({unicodedata.name(character, 'unnamed')})"
        if character.isalnum():
            raise OutputError(
                f"no installed font has the letter {name}; install one, such as Noto Sans for that script, "
                "or give its file with --font"
            )
        if character not in self._missing and unicodedata.category(character)[0] not in "CZ":
            self._missing.add(character)
            log.warning("no installed font has %s, so it is drawn as a box", name)


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
