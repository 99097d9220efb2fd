"""Find what a script shows but nobody says: times, sound notes, directions and page furniture."""

import re
from collections.abc import Iterator
from itertools import pairwise

Extent = tuple[int, int]  # of characters

CLOCK = r"\d{1,3}(?::\d\d?){1,3}(?:[.,;-]\d{1,3})?"
TIME_RANGE = rf"{CLOCK}(?:[ \t]*(?:-{{1,2}}>|[-–—→,\t]|to)[ \t]*{CLOCK})?"
ENCLOSED_TIME = rf"[(#]{TIME_RANGE}[)#]"
LEADING_TIME = re.compile(rf"^[ \t*]*({TIME_RANGE})(?=[\s*:]|$)(?:[ \t]*[-–—|:](?=\s))?", re.MULTILINE)
INSIDE = r"(?:[^{0}\n]|\n(?![ \t\r]*\n)){{0,400}}"  # brackets do not span paragraphs
SQUARE, ROUND = INSIDE.format(r"\[\]"), INSIDE.format("()（）")
# Brackets that a letter follows belong to a word, as in "[T]he", and those that "(" follows to a link.
BRACKETED = re.compile(
    rf"\[{SQUARE}\](?![a-z]|\(http)|(?<=\])\(http[^\s)]*\)|\{{[^{{}}\n]{{0,200}}\}}|【[^【】\n]{{0,60}}】"
    rf"|</?[^\W_][^<>\n]{{0,60}}(?<! )>|{ENCLOSED_TIME}"
)
PARENTHESES = re.compile(rf"[(（]({ROUND})[)）]|(?<![\w*])\*([^*\n]{{1,40}})\*(?![\w*])")
SOUND = re.compile(
    r"(?i)\b(?:laugh|chuckl|giggl|applau|cheer|cough|sigh(?!t)|gasp|sniff|sobs|groan|whisper|inaudible"
    r"|indistinct|unintelligible|cross.?talk|overlapping|clears? .*throat"
    r"|(?:music|silence|pause|beat|noise|sic|ph|x ?\d|\d ?x|musik|rires?)\b"
    r"|lacht|gelächter|beifall|unverständlich|unv\.|musique|risas|risos|aplausos|música"
    r"|смех|смеётся|аплодисменты|музыка)|笑|掌声|拍手|音乐|音楽|웃음"
)
SECTION = (
    r"(?:(?:pre|post)[- ]?)?(?:verse|chorus|bridge|intro|outro|hook|refrain|instrumental|solo|interlude"
    r"|strophe|couplet|estribillo|coro|verso|припев|куплет)(?: \d+)?"
)
FURNITURE = re.compile(
    rf"^[ \t\f]*((?i:{SECTION}:?|page \d+(?: of \d+)?)|[-–—] ?\d+ ?[-–—]|\d+(?=\r?\n{TIME_RANGE}))[ \t\r]*$"
    rf"|^[ \t]*((?i:{SECTION}):|#+(?= )|>>+)|(?<=\s)([x×]\d)[ \t\r]*$",
    re.MULTILINE,
)
SCENE = re.compile(
    r"^[ \t\d.]*(?:INT|EXT|INT\.?/EXT|I/E)[. ].*|^[ \t]*(?:FADE (?:IN|OUT)|[A-Z ]+ TO:)\W*?$", re.MULTILINE
)
# A number on a line of its own, in the middle of a sentence or beside a page break.
PAGE_NUMBER = re.compile(
    r"(?<=[^\W\d_]|[,;-])\s*\n[ \t]*(\d{1,4})[ \t\r]*\n\s*(?=[a-zà-ÿа-я\f])"
    r"|\f\s*(\d{1,4})[ \t\r]*\n|\n[ \t]*(\d{1,4})\s*\f"
)
COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")  # of a transcript that was printed in a terminal
LINE_NUMBER = re.compile(r"^[ \t]*(\d{1,5})[.):]?(?=[ \t]+\S)", re.MULTILINE)
LONGEST_DIRECTION = 4  # words in parentheses inside a line of dialogue


def find_notes(text: str, is_dialogue: bool) -> Iterator[Extent]:
    """Yield the notes in brackets. Parentheses in prose are read out, unless they name a sound."""
    yield from (match.span() for match in BRACKETED.finditer(text))
    shouts = text.isupper()
    for match in PARENTHESES.finditer(text):
        inside = match[1] or match[2] or ""
        is_short = len(inside.split()) <= LONGEST_DIRECTION and len(inside) < 40
        if is_short and SOUND.search(inside):
            yield match.span()
        elif match[1]:
            opens_line = (
                re.search(r"(?:^|\n)[\W_]*$", text[max(match.start() - 40, 0) : match.start()]) is not None
            )
            ends_line = not text[match.end() : match.end() + 40].partition("\n")[0].strip()
            is_shouted = inside.isupper() and not shouts and (" " in inside or opens_line)
            if is_shouted or (opens_line and ends_line) or (is_dialogue and (is_short or opens_line)):
                yield match.span()


def find_furniture(text: str) -> Iterator[Extent]:
    """Yield times and numbers before lines, page numbers, scene headings and the section names of lyrics."""
    times = list(LEADING_TIME.finditer(text))
    yield from (match.span() for match in times if len(times) > 1 or len(match[1]) > len("10:30"))
    for pattern in FURNITURE, PAGE_NUMBER:
        yield from (match.span(match.lastindex or 0) for match in pattern.finditer(text))
    yield from (match.span() for match in SCENE.finditer(text))
    yield from (match.span() for match in COLOUR_CODE.finditer(text))
    numbers = list(LINE_NUMBER.finditer(text))
    steps = sum(int(after[1]) == int(before[1]) + 1 for before, after in pairwise(numbers))
    if steps > max(1, sum(bool(line.strip()) for line in text.split("\n")) / 2):
        yield from (match.span() for match in numbers)


def blanked(text: str, spans: list[Extent]) -> str:
    """Return the text with spaces in place of the spans, so that every other character keeps its place."""
    parts: list[str] = []
    position = 0
    for start, stop in sorted(spans):
        start = max(start, position)
        if stop > start:
            parts += text[position:start], re.sub("[^\n]", " ", text[start:stop])
            position = stop
    return "".join([*parts, text[position:]])
