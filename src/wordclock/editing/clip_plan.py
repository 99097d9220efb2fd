"""Where to cut a recording into clips: within the limits, in pauses, and at sentence ends where possible."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from math import ceil, floor
from typing import NamedTuple

from wordclock.editing.clip_words import ClipWord, Intervals, clip_runs
from wordclock.options import ClipOptions
from wordclock.text.hyphens import unbroken
from wordclock.text.sentence_ends import ends_clause
from wordclock.text.spacing import one_line
from wordclock.transcript import Span, Transcript

MARGIN = 0.15  # seconds of a pause that a clip keeps at each end, for breath and echo
WIDEST_MARGIN = 0.5  # for a clip that would be too short
CLEAR_PAUSE = 0.25  # seconds; a shorter one may be the closure of a stop consonant
LONG_PAUSE = 0.6  # seconds; it is as good as a comma, or as a full stop in a text that has none
SURELY_A_WORD = 0.5  # seconds of voice; the breaths in benchmarks/clips.py's tuning books last up to 0.33
# What a cut costs, where leaving out a word costs 1. These are editorial choices.
NO_PAUSE, MID_CLAUSE, MID_SENTENCE, SENTENCE_END = 0.4, 0.6, 0.2, -0.04


class PlannedClip(NamedTuple):
    start: float  # whole milliseconds
    end: float
    text: str
    score: float
    speaker: str
    language: str


def plan_clips(transcript: Transcript, options: ClipOptions) -> list[PlannedClip]:
    """Return the clips in order, whatever their score."""
    sounds = {(each["start"], each["end"]): each for each in transcript["untranscribed"]}
    places = Intervals(sounds)
    return [
        PlannedClip(
            *span,
            one_line(unbroken("".join(word.text for word in words))),
            _score(words, (sounds[place] for place in places.within(*span))),
            words[0].speaker,
            words[0].language,
        )
        for run in clip_runs(transcript)
        for words in _parts(run, options)
        if (span := _span(words[0], words[-1], options))
    ]


def _score(words: Sequence[ClipWord], sounds: Iterable[Span]) -> float:
    """Return the score of a clip's worst word, or of the worst sound in it that has no word."""
    return round(float(min([*map(_word_score, words), *map(_sound_score, sounds)])), 3)


def _word_score(each: ClipWord) -> float:
    """Return a word's fit score. One that a person typed has none, and a probability of 1."""
    return 0.0 if each.has_unspoken else each.word.get("score", each.word["probability"])


def _sound_score(sound: Span) -> float:
    """Return how likely it is to be no word. The briefest are mostly breaths and clicks."""
    recognised = score if isinstance(score := sound.get("score"), int | float) else 0.0
    return max(1 - max(recognised, (sound["end"] - sound["start"]) / SURELY_A_WORD), 0.0)


def _parts(run: Sequence[ClipWord], options: ClipOptions) -> Iterator[Sequence[ClipWord]]:
    """Yield the clips that lose the least speech and have the best cuts."""
    has_stops = any(word.ends_sentence for word in run)
    cuts = [0.0, *(_cut_cost(*pair, has_stops) for pair in pairwise(run)), 0.0]
    costs, firsts = [0.0], [0]  # of the best way to a cut before each word; a first of -1 leaves a word out
    for stop, last in enumerate(run, 1):
        best = costs[-1] + 1, -1
        for first in range(stop - 1, -1, -1):
            if last.end - run[first].start > options.max_seconds:
                break
            cost = costs[first] + (cuts[first] + cuts[stop]) / 2
            if cost < best[0] and _span(run[first], last, options):
                best = cost, first
        costs.append(best[0])
        firsts.append(best[1])
    parts, stop = [], len(run)
    while stop:
        first = firsts[stop]
        parts += [run[first:stop]] * (first >= 0)
        stop = first if first >= 0 else stop - 1
    return reversed(parts)


def _cut_cost(before: ClipWord, after: ClipWord, has_stops: bool) -> float:
    pause = min(before.room_after, after.room_before)
    if before.ends_sentence:
        place = SENTENCE_END
    elif has_stops and ends_clause(before.text):
        place = MID_SENTENCE
    else:
        best = MID_SENTENCE if has_stops else SENTENCE_END
        place = MID_CLAUSE + (best - MID_CLAUSE) * min(pause / LONG_PAUSE, 1)
    return place + NO_PAUSE * max(1 - pause / CLEAR_PAUSE, 0)


def _span(first: ClipWord, last: ClipWord, options: ClipOptions) -> tuple[float, float] | None:
    """Return the start and end of a clip of these words, or None if it cannot have an allowed length."""
    rooms = first.room_before / 2, last.room_after / 2
    for margin in MARGIN, WIDEST_MARGIN:
        start = ceil(1000 * (first.start - min(margin, rooms[0])) - 1e-6) / 1000
        end = floor(1000 * (last.end + min(margin, rooms[1])) + 1e-6) / 1000
        if end - start >= options.min_seconds:
            return (start, end) if start < end <= start + options.max_seconds else None
    return None
