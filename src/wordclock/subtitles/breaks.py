"""What it costs a reader when a line or a cue breaks between two pieces."""

from itertools import accumulate, groupby, pairwise

from wordclock.subtitles.grammar import Grammar, grammar_of
from wordclock.subtitles.pieces import Piece
from wordclock.text.sentence_ends import TITLES
from wordclock.text.spacing import UNSPACED, phrases
from wordclock.text.unicode_scripts import SENTENCE_MARKS, uses

# The cost of a break at each kind of place. They are editorial choices; benchmarks/subtitles.py checks them.
SENTENCE = 0
CLAUSE = 3
BEFORE_CONJUNCTION = 7
BEFORE_PREPOSITION = 10
BEFORE_GROUP = 12  # of a noun or a verb
PHRASE = 10
PLAIN = 16
BOUND = 28  # inside a name, a verb group or a prepositional phrase
INSIDE_PHRASE = 40
INSIDE_NOUN_PHRASE = 45  # after the word that follows an article, as in "a process / error"
AFTER_ARTICLE = 70
STRANDED = 10  # added where a break would part a word or two from the rest of their clause
FORBIDDEN = 1000  # taken only when nothing else fits the line

CLAUSE_MARKS = ",;:—–，、；：､،؛"
CLOSERS = "\"'”’»)]}」』）】》〉〕］｝"
OPENERS = "“‘([{¿¡「『（【《〈〔［｛"
NEVER_FIRST = frozenset(
    "」』）】》〉〕］｝”。，、．！？：；・｡､｣％‰ーｰ〜～々ゝゞヽヾ"
    "ぁぃぅぇぉっゃゅょゎゕゖァィゥェォッャュョヮヵヶｧｨｩｪｫｬｭｮｯ"
    "ๆฯะัาำิีึืฺุู็่้๊๋์ํ๎"
)
NEVER_LAST = frozenset(OPENERS + "เแโใไ")  # these Thai vowels are written before their consonant
MARKS = SENTENCE_MARKS + CLAUSE_MARKS + CLOSERS + "%"


def _phrase_starts(pieces: list[Piece]) -> list[bool]:
    """Return whether each piece opens a phrase, in the scripts that do not show it with a space."""
    texts = [piece.lead + piece.text for piece in pieces]
    starts = set(accumulate(map(len, phrases("".join(texts), pieces[0].language))))
    offsets = accumulate(map(len, texts), initial=0)
    return [offset in starts for offset, _ in zip(offsets, pieces, strict=False)]


def _mark_cost(before: str, after: str) -> int | None:
    mark = before.rstrip(CLOSERS)[-1:]
    if mark == ".":
        stem = before.rstrip(CLOSERS)[:-1]
        if stem.lower() in TITLES or (len(stem) == 1 and stem.isupper() and stem != "I"):
            return AFTER_ARTICLE
        if "." in stem.rstrip(".") and stem[-2:-1] == ".":  # U.S., e.g.
            return PLAIN
        return CLAUSE if after[0].islower() else SENTENCE
    if mark and mark in SENTENCE_MARKS:
        return SENTENCE
    return CLAUSE if mark in CLAUSE_MARKS or before[-1] in CLOSERS else None


def _word_cost(before: str, after: str, grammar: Grammar) -> int:
    last, first = before.lower().lstrip(OPENERS + '"'), after.lower()
    if last in grammar.articles:
        return AFTER_ARTICLE
    if last in grammar.prepositions or last in grammar.conjunctions or last in grammar.leaning:
        return BOUND
    if first in grammar.conjunctions or after[0] in OPENERS:
        return BEFORE_CONJUNCTION
    if first in grammar.prepositions:
        return PLAIN if first == "of" else BEFORE_PREPOSITION
    if before[-1].isdigit() or (before[0].isupper() and after[0].isupper() and first not in grammar.leaning):
        return BOUND
    return BEFORE_GROUP if first in grammar.articles or first in grammar.leaning else PLAIN


def _text_cost(before: Piece, after: Piece, opens_phrase: bool, grammar: Grammar) -> int:
    last, first = before.text, after.text
    if first[0] in NEVER_FIRST or last[-1] in NEVER_LAST or not first.strip(MARKS):
        return FORBIDDEN
    unspaced = uses(UNSPACED, last[-1] + first[0])
    if not after.lead and not unspaced and last[-1] not in "—–…":
        return PLAIN if last[-1] == "-" else FORBIDDEN
    if unspaced and first[0] in MARKS:
        return FORBIDDEN
    if not last[-1].isalnum() and (cost := _mark_cost(last, first)) is not None:
        return cost
    if unspaced:
        return BEFORE_CONJUNCTION if after.lead else PHRASE if opens_phrase else INSIDE_PHRASE
    return _word_cost(last, first, grammar)


def break_costs(pieces: list[Piece]) -> list[float]:
    """Return the cost of a line break before each piece, and a last 0 for the end."""
    opens_phrase = [
        opens
        for _, run in groupby(pieces, lambda piece: piece.language)
        for opens in _phrase_starts(list(run))
    ]
    by_text = [
        _text_cost(before, after, opens, grammar_of(after.language))
        for (before, after), opens in zip(pairwise(pieces), opens_phrase[1:], strict=True)
    ]
    for index, (earlier, after) in enumerate(zip(pieces, pieces[2:], strict=False), 1):
        follows_article = earlier.text.lower() in grammar_of(after.language).articles
        if by_text[index] == PLAIN and follows_article and not after.text.endswith("ed"):  # a verb
            by_text[index] = INSIDE_NOUN_PHRASE
    by_text = [
        min(cost, CLAUSE) if piece.opens else cost for cost, piece in zip(by_text, pieces[1:], strict=True)
    ]
    marked = [False, False, *(cost <= CLAUSE for cost in by_text), False, False]
    costs = [0.0]
    for index, (before, after) in enumerate(pairwise(pieces)):
        cost: float = by_text[index] if before.speaker == after.speaker else SENTENCE
        if cost < AFTER_ARTICLE:
            # A pause, or the end of a segment, shows a boundary that the text does not mark.
            cost *= 1 - (0.6 if cost == BOUND else 0.85) * min(after.start - before.end, 500) / 500
            cost *= 0.6 if after.place == 0 else 1
        if by_text[index] > CLAUSE and before.speaker == after.speaker:
            near, next_to = marked[index] or marked[index + 4], marked[index + 1] or marked[index + 3]
            cost += STRANDED if next_to else STRANDED / 2 if near else 0
        costs.append(cost)
    return [*costs, 0.0]
