"""Find the text that cues show again: roll-up and paint-on captions, karaoke, layers and doubled cues."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple, Protocol

from wordclock.subtitles.styles import Style
from wordclock.text.unicode_scripts import UNSPACED

TOKEN = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")
TOUCHING = 0.15  # seconds; cues that follow directly are at most a few frames apart
ROLLING_PAUSE = 10.0  # seconds for which roll-up captions may keep a line while the screen is blank
LOOK_BACK = 6  # cues that may share the screen with the one that is repeated
LONGEST_CARRY = 100  # tokens
NEIGHBOURHOOD = 4  # cues to each side that show whether the captions roll
FASTEST_SPEECH = 25  # letters a second; fast talkers reach 20


class ShownText(Protocol):
    @property
    def start(self) -> float: ...
    @property
    def end(self) -> float: ...
    @property
    def text(self) -> str: ...
    @property
    def speakers(self) -> tuple[str | None, ...]: ...
    @property
    def underlined(self) -> bool: ...


class CueToken(NamedTuple):
    key: str  # without case and punctuation
    line: int
    offset: int


class RepeatedText(NamedTuple):
    """The part of a cue that an earlier one has shown."""

    source: int  # that cue
    spans: list[tuple[int, int]]  # of characters
    whole: bool


def time_order(cues: Sequence[ShownText]) -> list[int]:
    return sorted(range(len(cues)), key=lambda index: (cues[index].start, cues[index].end))


def find_repeats(cues: Sequence[ShownText]) -> list[RepeatedText | None]:
    """Return what each cue repeats, for cues in order of time. What may have been said again is no repeat."""
    tokens = [_tokens(cue.text) for cue in cues]
    found = [_longest_carry(cues, tokens, index) for index in range(len(cues))]
    rolls = [_rolls(tokens[index], tokens[source], places) for index, (source, places) in enumerate(found)]
    copies = _hurried_copies(cues, tokens)
    repeats: list[RepeatedText | None] = []
    for index, (source, places) in enumerate(found):
        cue, own, before = cues[index], tokens[index], cues[source]
        around = slice(max(index - NEIGHBOURHOOD, 0), index + NEIGHBOURHOOD + 1)
        carrying = [bool(places) for _, places in found[around]]
        is_rolling = sum(rolls[around]) >= 2 and 2 * sum(carrying) >= len(carrying)
        is_same = len(places) == len(own) == len(tokens[source])
        is_doubled = is_same and min(before.end, cue.end) - cue.start > min(
            TOUCHING, (cue.end - cue.start) / 2
        )
        is_highlight = is_same and (cue.underlined or before.underlined) and cue.start - before.end < TOUCHING
        is_highlight = is_highlight and not (len(own) == 1 and cue.underlined)
        if places and (is_rolling or is_doubled or is_highlight or index in copies):
            repeats.append(RepeatedText(source, _spans(own, places, len(cue.text)), len(places) == len(own)))
        else:
            repeats.append(None)
    return repeats


def without_repeat(text: str, repeat: RepeatedText | None) -> str:
    for start, stop in reversed(repeat.spans if repeat else []):
        text = text[:start] + text[stop:]
    return text.strip()


def _tokens(text: str) -> list[CueToken]:
    tokens, offset = [], 0
    for number, line in enumerate(text.split("\n")):
        start = 0  # marks that stand alone, such as a dash, go with the next token
        for match in TOKEN.finditer(line):
            if key := "".join(filter(str.isalnum, match[0].casefold())):
                tokens.append(CueToken(key, number, offset + start))
                start = match.end()
        offset += len(line) + 1
    return tokens


def _keys(tokens: list[CueToken]) -> list[str]:
    return [token.key for token in tokens]


def _longest_carry(
    cues: Sequence[ShownText], tokens: list[list[CueToken]], index: int
) -> tuple[int, set[int]]:
    """Return the recent cue that has the most of this one's tokens, and their places in this one."""
    best: tuple[int, set[int]] = index, set()
    cue = cues[index]
    for source in range(index - 1, max(index - LOOK_BACK, 0) - 1, -1):
        before = cues[source]
        reach = ROLLING_PAUSE if source == index - 1 else TOUCHING
        are_others = all(cue.speakers + before.speakers) and not set(cue.speakers) & set(before.speakers)
        if cue.start - before.end <= reach and not are_others:
            best = max(best, (source, _carried(tokens[source], tokens[index])), key=lambda each: len(each[1]))
    return best


def _carried(before: list[CueToken], own: list[CueToken]) -> set[int]:
    """Return the places of the tokens that ended the cue before, or that stood on another of its lines."""
    old, new = _keys(before[-LONGEST_CARRY:]), _keys(own)
    sizes = range(min(len(old), len(new)), 0, -1)
    size = next((size for size in sizes if old[-size] == new[0] and old[-size:] == new[:size]), 0)
    is_line = size == len(before) or before[-size - 1].line != before[-size].line
    places = set(range(size if size > 1 or (size and is_line) else 0))
    lines = {
        tuple(_keys(list(run))): line for line, run in groupby(before[: len(before) - len(places)], _line)
    }
    for line, run in groupby(range(len(places), len(own)), lambda place: own[place].line):
        members = list(run)
        if lines.get(tuple(new[place] for place in members), line) != line:
            places.update(members)
    return places


def _line(token: CueToken) -> int:
    return token.line


def _rolls(own: list[CueToken], before: list[CueToken], places: set[int]) -> bool:
    """Return whether a cue keeps some text and adds new words to it, which a chant does not."""
    return bool(places) and not set(_keys(own)) <= set(_keys(before))


def _hurried_copies(cues: Sequence[ShownText], tokens: list[list[CueToken]]) -> set[int]:
    """Return the later cues of each run that shows one text more often than it could be said."""
    runs: list[list[int]] = []
    for index, cue in enumerate(cues):
        recent = (run for run in reversed(runs[-LOOK_BACK:]) if cue.start - cues[run[-1]].end < TOUCHING)
        same = next((run for run in recent if _keys(tokens[run[0]]) == _keys(tokens[index])), None)
        if same is None:
            runs.append([index])
        else:
            same.append(index)
    copies: set[int] = set()
    for run in runs:
        letters = Style().width("".join(_keys(tokens[run[0]]))) if len(run) > 1 else 0
        seconds = cues[run[-1]].end - cues[run[0]].start
        if len(tokens[run[0]]) > 1 and letters * len(run) > FASTEST_SPEECH * seconds:
            copies.update(run[1:])
    return copies


def _spans(tokens: list[CueToken], places: set[int], length: int) -> list[tuple[int, int]]:
    edges = [0, *(token.offset for token in tokens[1:]), length]
    runs = (list(run) for is_in, run in groupby(range(len(tokens)), places.__contains__) if is_in)
    return [(edges[run[0]], edges[run[-1] + 1]) for run in runs]
