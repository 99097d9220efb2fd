"""Words that a hyphen at the end of a line has cut in two."""

import re

HYPHEN_AT_LINE_END = r"[-\u2010\xad¬][ \t]*\r?\n[ \t]*"
CUT = re.compile(rf"(?<![^\W\d_])([^\W\d_]+){HYPHEN_AT_LINE_END}(?=([^\W\d_]+))")
# A hyphen before one of these stands for a part that is left out: pre- and post-war.
CONJUNCTIONS = frozenset({"and", "or", "nor", "und", "oder", "bzw", "sowie", "en", "och", "og", "et", "ou"})
# English words that nearly always open a hyphenated compound, unless a suffix follows.
COMPOUNDS = re.compile(r"(?i)(?:well|self|half|ill|twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety)")
SUFFIXES = re.compile(r"(?i)(?:ish|ness|less|ing|ed)\w*")


def is_cut(before: str, after: str) -> bool:
    """Return whether two neighbouring words are the halves of one."""
    match = CUT.search(before[-40:] + after[:80]) if "\n" in after else None
    if not match or match.end(1) > len(before[-40:]) or match[2].lower() in CONJUNCTIONS:
        return False
    return match[2][0].islower() or (match[1].isupper() and match[2].isupper())


def unbroken(text: str) -> str:
    """Return the text with the halves of its cut words joined, and without soft hyphens."""
    return (CUT.sub(_joined, text) if "\n" in text else text).replace("\xad", "")


def _joined(match: re.Match[str]) -> str:
    if not is_cut(match[1], match[0][len(match[1]) :] + match[2]):
        return match[0]
    has_more = "-" in match.string[match.start() - 1 : match.start()] + match.string[match.end(2) :][:1]
    return match[1] + "-" * bool(
        has_more or (COMPOUNDS.fullmatch(match[1]) and not SUFFIXES.fullmatch(match[2]))
    )
