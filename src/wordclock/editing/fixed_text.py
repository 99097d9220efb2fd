"""Take over the words and speakers of a corrected copy of a transcript's text."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from wordclock.editing.draft import Token, retyped
from wordclock.errors import InputError
from wordclock.terminal import log
from wordclock.text.hyphens import unbroken
from wordclock.text.labels import find_labels
from wordclock.text.notes import TIME_RANGE, blanked
from wordclock.text.spacing import one_line
from wordclock.text.word_diff import SharedRun, shared_runs, split_like
from wordclock.text.words import word_key

LINE_OPENING = re.compile(rf"^(?:#+ )?(?:\[{TIME_RANGE}\] ?)?", re.MULTILINE)  # a heading's mark, a time
BOLD_LABEL = re.compile(r"^ *\*\*([^*\n]{1,60}):\*\*", re.MULTILINE)
LEAST_SHARED = 0.3  # of the shorter text's words; unrelated texts in one language share about a tenth
FEWEST_JUDGED = 20  # words; a shorter transcript may well be wrong from end to end
LONG_DELETION = 50  # words in a row, which is a paragraph, and may be a page that was not copied


class TurnStart(NamedTuple):
    """A label or time before a line's words."""

    start: int  # in characters
    stop: int
    speaker: str | None


class Matched(NamedTuple):
    shown: list[Token]  # those that a document has, in the order of the text
    texts: list[str]  # the text's words
    runs: list[SharedRun]
    labels: list[tuple[int, str]]  # the word that each stands before, and its speaker


def with_text(tokens: list[Token], text: str, language: str) -> list[Token]:
    """Return the tokens as the text has them."""
    shown, texts, runs, labels = matched(tokens, text, language)
    _report(shown, texts, runs)
    result = retyped(shown, range(len(shown)), texts)
    _reassign(result, labels, {token.speaker for token in tokens})
    return _with_hidden(tokens, set(shown), result)


def matched(tokens: list[Token], text: str, language: str) -> Matched:
    """Find the tokens in an edited text. Its labels and the times before its lines are not words."""
    text = "".join(f"\n{line}" for line in map(one_line, unbroken(text).splitlines()) if line)
    shown = [token for token in tokens if token.word.get("role") not in ("label", "repeat")]
    openings = _openings(text, {one_line(token.speaker) for token in tokens if token.speaker})
    in_time = sorted(shown, key=lambda token: token.segment)
    texts, starts, runs = _compared(shown, text, openings, language)
    if in_time != shown and _size(other := _compared(in_time, text, openings, language)[2]) > _size(runs):
        shown, runs = in_time, other  # as the JSON has people who talk at once
        texts, starts, runs = _compared(shown, text, openings, language)
    if said := set(_said(openings, starts, runs, shown, text)):  # such as "Warning:"
        openings = [opening for opening in openings if opening not in said]
        texts, starts, runs = _compared(shown, text, openings, language)
    _check(shown, texts, runs)
    labels = [(start, each.speaker) for start, each in zip(starts, openings, strict=True) if each.speaker]
    return Matched(shown, texts, runs, labels)


def _openings(text: str, speakers: Collection[str]) -> list[TurnStart]:
    marks = [match.span() for match in LINE_OPENING.finditer(text) if match[0]]
    bare = blanked(text, marks)
    labels = {
        each.start: TurnStart(each.start, each.stop, each.name) for each in find_labels(bare, in_cues=True)
    }
    for name in sorted({*speakers, *BOLD_LABEL.findall(bare)}, key=len):
        for match in re.finditer(rf"^ *((\*\*|){re.escape(name)}:\2)(?= |$)", bare, re.MULTILINE):
            labels[match.start(1)] = TurnStart(*match.span(1), name)
    return sorted([*labels.values(), *(TurnStart(*span, None) for span in marks)])


def _compared(
    tokens: list[Token], text: str, openings: list[TurnStart], language: str
) -> tuple[list[str], list[int], list[SharedRun]]:
    """Return the text's words, the one after each opening, and the runs that the tokens share."""
    bare, places, position = "", [], 0
    for start, stop, _ in [*openings, TurnStart(len(text), len(text), None)]:
        part = text[position:start]
        bare += part.lstrip() if bare.endswith("\n") else part
        places.append(len(bare))
        position = stop
    old = [token.text for token in tokens]
    texts = split_like(old, bare.rstrip(), language)
    ends = list(accumulate(map(len, texts)))
    return texts, [bisect_right(ends, place) for place in places[:-1]], shared_runs(old, texts)


def _size(runs: list[SharedRun]) -> int:
    return sum(run.size for run in runs)


def _said(
    openings: list[TurnStart], starts: list[int], runs: list[SharedRun], tokens: list[Token], text: str
) -> Iterator[TurnStart]:
    """Yield the openings whose words the transcript has at that place, and would otherwise lose."""
    places = [run.new for run in runs]
    for opening, start in zip(openings, starts, strict=True):
        index = bisect_right(places, start - 1)
        before = runs[index - 1] if index else SharedRun(0, 0, 0)
        if start >= before.new + before.size:
            lost = tokens[before.old + before.size : runs[index].old]
            key = word_key(text[opening.start : opening.stop])
            is_label = any(opening.speaker == token.speaker for token in lost if token.speaker)
            if key and not is_label and _spells([word_key(token.text) for token in lost], key):
                yield opening


def _spells(keys: list[str], key: str) -> bool:
    return any(key in accumulate(keys[first : first + len(key)]) for first in range(len(keys)))


def _check(tokens: list[Token], texts: list[str], runs: list[SharedRun]) -> None:
    kept, shorter = _size(runs), min(len(tokens), len(texts))
    if not any(map(word_key, texts)):
        raise InputError("the corrected text has no words")
    if not tokens:
        raise InputError("the transcript has no words to correct; wordclock align times a text")
    if shorter >= FEWEST_JUDGED and kept < LEAST_SHARED * shorter:
        raise InputError(
            f"the corrected text shares only {kept} of its {len(texts)} words with the transcript; "
            "if it is the right one, time it with wordclock align"
        )


def _report(tokens: list[Token], texts: list[str], runs: list[SharedRun]) -> None:
    kept = _size(runs)
    for before, run in pairwise([SharedRun(0, 0, 0), *runs]):
        first = before.old + before.size
        if run.old - first - (run.new - before.new - before.size) >= LONG_DELETION:
            span = tokens[first].word["start"], tokens[run.old - 1].word["end"]
            log.warning("the corrected text lacks the %d words from %.1f to %.1f s", run.old - first, *span)
    log.info("kept %d of %d words; %d are new", kept, len(tokens), len(texts) - kept)


def _reassign(tokens: list[Token], labels: list[tuple[int, str]], known: Collection[str | None]) -> None:
    """Give each label's words to its speaker. Words that had none among words that had one stay so."""
    names = {one_line(name): name for name in known if name}
    if new := [label for label in dict.fromkeys(label for _, label in labels) if label not in names]:
        log.info("the corrected text names new speakers: %s", ", ".join(new))
    for (first, label), (stop, _) in pairwise([*labels, (len(tokens), "")]):
        for token in tokens[first:stop]:
            if token.speaker or not names or not tokens[first].speaker:
                token.speaker = names.get(label, label)


def _with_hidden(tokens: list[Token], shown: set[Token], result: list[Token]) -> list[Token]:
    """Put back a script's labels and the repeats of rolling captions, which no document shows."""
    segments: dict[int, list[Token]] = {}
    for token in result:
        segments.setdefault(token.segment, []).append(token)
    was_shown, places = {token.segment for token in shown}, dict[int, int]()
    for token in tokens:
        place = places[token.segment] = places.get(token.segment, -1) + 1
        if token not in shown and (token.segment in segments or token.segment not in was_shown):
            own = segments.setdefault(token.segment, [])
            token.speaker = own[min(place, len(own) - 1)].speaker if own else token.speaker
            own.insert(place, token)
    return [token for own in segments.values() for token in own]
