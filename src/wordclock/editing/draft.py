"""A transcript as one list of words in reading order, in which stretches can be retyped."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple, cast

from wordclock.formats.sentences import reading_order
from wordclock.options import Options
from wordclock.text.hyphens import unbroken
from wordclock.text.rewording import shared_out
from wordclock.text.sentence_ends import ends_sentence
from wordclock.text.spacing import BLANKS
from wordclock.text.word_diff import shared_runs, split_like
from wordclock.text.words import split_text, word_key
from wordclock.transcript import Transcript, Word

# What a retyped word takes over. The rest, such as a score, was measured on the word that it replaces.
INHERITED = ("word", "start", "end", "speaker", "spoken", "role", "struck")
LEAST_ROOM = 0.0099  # seconds a word; with less it would vanish from formats that count centiseconds
SPACING = re.compile(r"(\s*)(.*?)(\s*)", re.DOTALL)


@dataclass(eq=False, slots=True)
class Token:
    word: Word
    segment: int  # its place in the transcript that the draft was made of
    speaker: str | None
    is_added: bool = False  # it has no time of its own yet
    is_retyped: bool = False
    is_in_edit: bool = False  # it was found by a search or selected, even if it came out the same

    @property
    def text(self) -> str:
        """The word as a document shows it, with the space before it."""
        return BLANKS.sub(" ", unbroken(self.word["word"]))


class Retyping(NamedTuple):
    """New text for `tokens[first:stop]`, with the space before it."""

    first: int
    stop: int
    text: str


def tokens_of(transcript: Transcript) -> list[Token]:
    """Return copies of the words. Those of a segment without word times share its time."""
    tokens = []
    for index in (index for row in reading_order(transcript["segments"]) for index in row):
        segment = transcript["segments"][index]
        whole = Word(word="", start=segment["start"], end=segment["end"], probability=0.0)
        words = segment.get("words") or shared_out(
            [whole], split_text(segment["text"], transcript["language"], Options())
        )
        tokens += [Token(word.copy(), index, segment.get("speaker")) for word in words]
    return tokens


def with_edits(tokens: list[Token], edits: Iterable[Retyping], language: str) -> list[Token]:
    """Return the tokens after edits that are in order and apart."""
    result, position = [], 0
    for first, stop, text in edits:
        result += tokens[position:first]
        texts = split_like([token.text for token in tokens[first:stop]], text, language)
        result += [replace(token, is_in_edit=True) for token in retyped(tokens, range(first, stop), texts)]
        position = stop
    return result + tokens[position:]


def with_paragraphs_of(old: list[Token], new: list[Token]) -> list[Token]:
    """Begin each paragraph that a user chose at its old first word, or at what now stands in its place."""
    order = {segment: place for place, segment in enumerate(dict.fromkeys(token.segment for token in old))}
    starts = [(order[token.segment], token.word["start"]) for token in old if token.word.get("paragraph")]
    for token in new if starts else ():
        token.word.pop("paragraph", None)
        while starts and starts[0] <= (order[token.segment], token.word["start"]):
            token.word["paragraph"] = True
            del starts[0]
    return new


def retyped(tokens: list[Token], stretch: range, texts: list[str]) -> list[Token]:
    """Return a token for each of the texts, which stand in the place of a stretch of the tokens."""
    result: list[Token] = []
    old, new = stretch.start, 0
    for run in shared_runs([tokens[index].text for index in stretch], texts):
        first = stretch.start + run.old
        result += _replacements(
            tokens, range(old, first), texts[new : run.new], "".join(texts[run.new : run.new + 1])
        )
        result += [
            _respelled(tokens[first + step], texts[run.new + step], _opens_segment(tokens, first + step))
            for step in range(run.size)
        ]
        old, new = first + run.size, run.new + run.size
    return result


def _opens_segment(tokens: list[Token], index: int) -> bool:
    return index in (0, len(tokens)) or tokens[index - 1].segment != tokens[index].segment


def _spacing(text: str) -> tuple[str, ...]:
    """Return the space before a word, the word, and the space after it."""
    return cast(re.Match[str], SPACING.fullmatch(text)).groups()


def _respelled(token: Token, text: str, opens_segment: bool) -> Token:
    """Return the token with another spelling. It keeps its own line breaks, not the new text's."""
    lead, core, tail = _spacing(token.word["word"])
    space, typed, _ = _spacing(text)
    if not opens_segment and "\n" not in space and bool(space) != bool(lead) and "\n" not in lead:
        lead = " " * bool(space)
    word = token.word.copy()
    word["word"] = lead + (core if typed == token.text.strip() else typed) + tail
    if word_key(typed) == word_key(token.text):
        return Token(word, token.segment, token.speaker, token.is_added, token.is_retyped)
    return _typed(word, word["word"], token, token.is_added)


def _typed(like: Word, text: str, home: Token, is_added: bool = False) -> Token:
    word = {key: value for key, value in like.items() if key in INHERITED} | {
        "word": text,
        "probability": 1.0,
    }
    return Token(cast(Word, word), home.segment, home.speaker, is_added, True)


def _replacements(tokens: list[Token], old: range, texts: list[str], following: str) -> Iterator[Token]:
    """Yield tokens for texts that match none of the old ones, each in the segment where it belongs."""
    if not texts:
        return
    # The old words by segment, with an empty part for a neighbouring segment that the texts could extend.
    edges = range(max(old.start, 1), min(old.stop + 1, len(tokens)))
    cuts = [index for index in edges if _opens_segment(tokens, index)]
    parts = [range(*pair) for pair in pairwise([old.start, *cuts, old.stop])]
    for part, (first, stop) in zip(parts, pairwise(_shares(tokens, parts, texts, following)), strict=True):
        if not part:
            goes_back = part is parts[0] and part.start > 0
            yield from _added(tokens[part.start - goes_back], texts[first:stop], goes_back)
        elif first < stop:
            yield from _in_place(tokens, part, texts[first:stop])


def _shares(tokens: list[Token], parts: list[range], texts: list[str], following: str) -> list[int]:
    """Return the edges of each part's texts: at new lines or sentences if they tally, else by length."""
    before = tokens[parts[0].start - 1].text if parts[0].start else ""
    lines = [
        place for place, text in enumerate([*texts, following]) if text[:1] == "\n" and (place or before)
    ]
    sentences = [place for place, text in enumerate([before, *texts]) if ends_sentence(text)]
    count = sum(map(len, parts))
    for breaks in lines, [] if count == len(texts) else sentences:
        edges = [0, *breaks, len(texts)]
        keeps_place = any(part and a < b for part, a, b in zip(parts, edges, edges[1:], strict=False))
        if len(breaks) == len(parts) - 1 and keeps_place:
            return edges
    if not count:
        return [0, [*lines, *sentences, len(texts)][0], len(texts)] if parts[1:] else [0, len(texts)]
    return [round(done * len(texts) / count) for done in accumulate(map(len, parts), initial=0)]


def _in_place(tokens: list[Token], part: range, texts: list[str]) -> list[Token]:
    """Return the texts in the time of words of one segment: one for one if they are as many."""
    old = tokens[part.start : part.stop]
    said = [token for token in old if token.word.get("spoken", True)] or old
    if len(said) == len(texts):
        return [
            _respelled(token, text, token is old[0] and _opens_segment(tokens, part.start))
            for token, text in zip(said, texts, strict=True)
        ]
    lead = _spacing(_respelled(old[0], texts[0], _opens_segment(tokens, part.start)).word["word"])[0]
    spaced = [lead + texts[0].lstrip(), *(text.replace("\n", " ") for text in texts[1:])]
    words = shared_out([token.word for token in said], spaced)
    is_cramped = words[-1]["end"] - words[0]["start"] < LEAST_ROOM * len(words) and len(words) > len(said)
    return [_typed(word, word["word"], said[0], is_cramped) for word in words]


def _added(neighbour: Token, texts: Sequence[str], is_after: bool) -> Iterator[Token]:
    time = neighbour.word["end" if is_after else "start"]
    like = Word(word="", start=time, end=time, probability=1.0)
    if "speaker" in neighbour.word:
        like["speaker"] = neighbour.word["speaker"]
    return (_typed(like, text.replace("\n", " "), neighbour, True) for text in texts)


def by_segment(tokens: Iterable[Token]) -> dict[int, list[Token]]:
    in_order = sorted(tokens, key=lambda token: token.segment)
    return {index: list(own) for index, own in groupby(in_order, lambda token: token.segment)}
