"""Putting words into a line of text, with the spaces and capitals that their place asks for."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from wordclock.asr.passage import Line, Passage
from wordclock.text.sentence_ends import ends_clause, ends_sentence
from wordclock.text.spacing import space_between
from wordclock.text.unicode_scripts import THAI, uses
from wordclock.transcript import Encode, Word
from wordclock.verbatim.proposals import Proposal


def with_words_at(words: Sequence[Word], place: int, added: Sequence[Word]) -> list[Word]:
    """Return the words with others before the one at `place`. Of the old ones, only a space may change.

    The added words' texts must be bare: without spaces or punctuation.
    """
    result, rest = list(words[:place]), list(words[place:])
    opening = _space_before(rest[0]["word"]) if rest else " "
    for word in added:
        before = result[-1]["word"] if result else ""
        space = opening if rest and len(result) == place else space_between(before, word["word"])
        result.append({**word, "word": space + _in_context(word, before, rest), "restored": True})
    if rest and added:
        text = rest[0]["word"].lstrip()
        space = " " if opening == " " else space_between(result[-1]["word"], text)
        rest[0] = {**rest[0], "word": space + text}
    return result + rest


def _space_before(text: str) -> str:
    return text[: len(text) - len(text.lstrip())]


def _in_context(word: Word, before: str, rest: Sequence[Word]) -> str:
    """A filler between sentences trails off, so the next keeps its capital. After a mark it has a comma."""
    text = word["word"]
    if not word.get("filler") or (before and not ends_clause(before)):
        return text
    if not space_between(text, text):
        return text + "……" * (not uses(THAI, text))
    following = next((letter for each in rest[:1] for letter in each["word"] if letter.isalpha()), "A")
    opens = following.isupper() and (not before or ends_sentence(before))
    return f"{text.capitalize()}..." if opens else text + "," * text.islower()


def with_proposals(passage: Passage, proposals: Sequence[Proposal], tokenize: Encode) -> Passage:
    """Return the passage with the proposals, which are in order. Between lines, they open the second."""
    lines = [list(line.words) for line in passage.lines]
    firsts = list(accumulate(map(len, lines[:-1]), initial=0))
    for place, words, _ in reversed(proposals):
        number = bisect_right(firsts, place) - 1
        lines[number] = with_words_at(lines[number], place - firsts[number], words)
    return replace(
        passage,
        lines=[
            old if len(words) == len(old.words) else Line.of(words, old.start, old.end, tokenize)
            for old, words in zip(passage.lines, lines, strict=True)
        ],
    )
