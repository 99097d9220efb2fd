"""Find the speakers' names in interviews, plays, screenplays and other tools' transcripts."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from wordclock.text.headings import NUMBERED
from wordclock.text.notes import SECTION, SOUND, TIME_RANGE

NAME = r"""(?P<name>[^\W_][^:：\[\]()（）<>*"“”!?。，\n\t]{0,45}?)"""
# What may stand around a name: a time, a direction such as (V.O.), and Markdown's emphasis.
BEFORE = rf"(?:[ \t*]*[\[(]{TIME_RANGE}[\])])?[ \t\f]*(?P<label>(?:[-–—>*_]+ ?){{0,3}}"
AFTER = rf"(?:[ \t*_]*+(?:[(（\[][^()（）\[\]\n]{{1,40}}[)）\]]|{TIME_RANGE})){{0,3}}[ \t*_]*+"
FORMS = {
    name: re.compile(rf"{BEFORE}{pattern})")
    for name, pattern in {
        "voice": r"<v (?P<name>[^<>\n]{1,60})>",
        "enclosed": rf"[\[(【]{NAME}[\])】]{AFTER}[:：]",
        "timed": rf"{NAME}[ \t*_,-]+[\[(]?{TIME_RANGE}[\])]?[*_:]*\s*$",
        "colon": rf"{NAME}{AFTER}(?::(?![\d/])|：)[*_]*",
        "bracket": rf"[\[【]{NAME}[\]】](?=\s*\w)",
        "tab": rf"{NAME}(?=\t+\S)",
        "dash": rf"{NAME} [-–—](?= )",
        "alone": rf"{NAME}{AFTER}\.?\s*$",
        "dot": rf"{NAME}{AFTER}(?<!\b[DM]R)(?<!\bMRS)(?<!\bMS)(?<!\b[DM]r)(?<!\bMrs)(?<!\bMs)\.(?=[ \t]+\S)",
    }.items()
}
CUE_FORMS = ("enclosed", "colon")
GENERIC = re.compile(
    r"(?i)(?:speaker|spk|channel|sprecher(?:in)?|说话人|発言者|話者)[ _-]?(?:\d+|[A-Z])|unknown speaker"
)
# The fields of a title page.
NOT_A_NAME = re.compile(
    rf"(?i){SECTION}|{NUMBERED}.*|(?:.* )?(?:title|author|date|time|duration|length|location|language"
    r"|subject|topic|source|notes?|summary|keywords|participants|speakers|attendees"
    r"|transcript|credits|by|file|episode \d+)"
)
SENTENCE_INSIDE = re.compile(r"\w{5}\. |^[^.]*[A-Z\d]\. .*[a-z]")
PARTICLES = frozenset(
    {"de", "del", "van", "von", "der", "da", "di", "la", "le", "al", "bin", "and", "of", "the"}
)
MOST_NAME_WORDS = 5
DIALOGUE_SHARE = 0.3  # of the paragraphs of a dialogue begin with a name
OPENING_LINES = 3  # among which a dialogue's first name comes


class Label(NamedTuple):
    start: int
    stop: int
    name: str
    form: str
    line: int  # among those that are not blank


def find_labels(text: str, is_screenplay: bool = False, in_cues: bool = False) -> list[Label]:
    """Return the labels at the starts of lines. A form that prose also has must recur to count."""
    found = list(_candidates(text, CUE_FORMS if in_cues else tuple(FORMS)))
    counts = Counter((label.form, label.name) for label in found)
    paragraphs = len(re.findall(r"\S\s*\n\s*\n\s*(?=\S)", text)) + 1
    turns = paragraphs if paragraphs > 1 else text.strip().count("\n") + 1
    shouts, kept = text.isupper(), []
    for form in FORMS:
        own = [label for label in found if label.form == form]
        recurring = [label for label in own if counts[form, label.name] > 1]
        capitals = [label for label in own if label.name.isupper() and not shouts]
        if form in ("voice", "enclosed"):
            kept += own
        elif form in ("colon", "timed"):
            named = [label for label in own if _is_name(label.name)]
            is_dialogue = (
                recurring or len(own) > DIALOGUE_SHARE * turns or (named and named[0].line < OPENING_LINES)
            )
            plain = [label for label in own if len(label.name.split()) == 1] if len(own) > 1 else []
            kept += capitals + recurring * (form == "colon") + (named + plain if is_dialogue else [])
        elif form == "alone" and is_screenplay:
            kept += capitals
        else:
            titled = [label for label in recurring if _is_name(label.name) and _is_unpunctuated(label, text)]
            own = list({*capitals, *titled})
            if len({label.name for label in own}) > 1 and len(own) > DIALOGUE_SHARE * turns:
                kept += own
    kept += [label for label in found if GENERIC.fullmatch(label.name)]
    return sorted(set(kept))


def _candidates(text: str, forms: tuple[str, ...]) -> Iterator[Label]:
    for number, line in enumerate(re.finditer(r"^.*\S.*$", text, re.MULTILINE)):
        opening = line[0].lstrip()[:200]
        offset = line.end() - len(line[0].lstrip())
        for form in forms:
            if (match := FORMS[form].match(opening)) and _may_be_name(
                name := match["name"].strip(" _"), form
            ):
                yield Label(offset + match.start("label"), offset + match.end(), name, form, number)
                break


def _may_be_name(name: str, form: str) -> bool:
    words = name.split()
    if len(words) > MOST_NAME_WORDS or NOT_A_NAME.fullmatch(name) or SENTENCE_INSIDE.search(name):
        return False
    if form in ("voice", "enclosed", "colon"):
        return True
    return (_is_name(name) or GENERIC.fullmatch(name) is not None) and not SOUND.search(name)


def _is_name(name: str) -> bool:
    """Return whether every word has a capital or a digit, as those of names and of diarizers' labels do."""
    words = [word for word in name.split() if word not in PARTICLES]
    has_letters = any(map(str.isalpha, name))
    return has_letters and all(
        word[0].isupper() or not word[0].isalpha() or word[-1].isdigit() for word in words
    )


def _is_unpunctuated(label: Label, text: str) -> bool:
    """Return whether it differs from a short sentence or line that comes twice, as replies do."""
    return text[label.start : label.stop].rstrip()[-1] not in ".,;"
