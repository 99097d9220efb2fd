"""Which of a transcript's words a shortened copy of its text leaves out."""

from itertools import pairwise, product

from rapidfuzz.fuzz import ratio

from wordclock.editing.draft import Token
from wordclock.editing.fixed_text import matched
from wordclock.terminal import log
from wordclock.text.word_diff import SharedRun
from wordclock.text.words import word_key

LONGEST_RETYPED = 4  # words that a single new one can stand for, as "1984" does for three
ALIKE = 50  # per cent of letters, for new words to be another spelling of old ones
MOST_COMPARED = 12  # words at either end of a changed stretch
LONG_PAUSE = 0.5  # seconds; a longer one is no better a place for a cut


def left_out(tokens: list[Token], text: str, language: str) -> set[Token]:
    """Return the words that the text lacks. One that it only spells differently is not among them."""
    shown, texts, runs, _ = matched(tokens, text, language)
    keys = [word_key(token.text) for token in shown]
    missing: set[Token] = set()
    unknown: list[str] = []
    for before, run in pairwise([SharedRun(0, 0, 0), *_with_best_joins(runs[:-1], shown, keys), runs[-1]]):
        first, new = before.old + before.size, texts[before.new + before.size : run.new]
        head, tail = _retyped(keys[first : run.old], [key for key in map(word_key, new) if key])
        missing.update(shown[first + head : run.old - tail])
        unknown += filter(word_key, new)
    if unknown:
        log.warning(
            "the recording does not have %d of the text's words at their place, from %r on; "
            "a cut only removes words, and cannot add, change or move them",
            *(len(unknown), unknown[0].strip()),
        )
    return missing


def _retyped(old: list[str], new: list[str]) -> tuple[int, int]:
    """Return how many old words, at the start and at the end, the new ones stand for."""
    if not new or len(old) <= len(new):
        return len(old) * bool(new), 0
    counts = range(min(len(old), len(new) * LONGEST_RETYPED, MOST_COMPARED) + 1)
    likeness = {
        (head, tail): ratio("".join(old[:head] + old[len(old) - tail :]), "".join(new))
        for head, tail in product(counts, counts)
        if head + tail <= len(old)
    }
    best = max(likeness, key=likeness.__getitem__)
    if likeness[best] >= ALIKE and len(new) <= MOST_COMPARED:
        return best
    return len(old) if len(old) < len(new) + LONGEST_RETYPED else len(new), 0


def _with_best_joins(runs: list[SharedRun], tokens: list[Token], keys: list[str]) -> list[SharedRun]:
    """Where the same words are said twice, keep those that need fewer cuts, or that put a cut in a pause."""
    later: list[SharedRun] = []
    for run in reversed(runs):
        if later and run.new + run.size == (right := later[-1]).new:
            taken = _taken_from_later(run, right, tokens, keys)
            later[-1] = SharedRun(right.old - taken, right.new - taken, right.size + taken)
            run = run._replace(size=run.size - taken)
        later += [run] * bool(run.size)
    joined: list[SharedRun] = []
    for run in reversed(later):
        if joined and (left := joined[-1]).new + left.size == run.new:
            stop = left.old + left.size
            if keys[stop : stop + run.size] == keys[run.old : run.old + run.size]:
                run = joined.pop()._replace(size=left.size + run.size)
        joined.append(run)
    return joined


def _taken_from_later(left: SharedRun, right: SharedRun, tokens: list[Token], keys: list[str]) -> int:
    """Return how many of a run's last words are better taken from just before the next run."""
    stop, most = left.old + left.size, 0
    while most < left.size and keys[stop - most - 1] == keys[right.old - most - 1]:
        most += 1
    if most == left.size:
        return most

    def pause(index: int) -> float:
        return min(tokens[index].word["start"] - tokens[index - 1].word["end"], LONG_PAUSE)

    return max(range(most + 1), key=lambda taken: round(pause(stop - taken) + pause(right.old - taken), 1))
