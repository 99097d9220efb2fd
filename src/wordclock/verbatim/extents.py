"""Where a filler begins and ends. The aligner may stop short of a held sound, or run on over other speech."""

from collections.abc import Sequence
from math import inf

from wordclock.asr.passage import Passage
from wordclock.transcript import Span, Word, settle_times
from wordclock.verbatim.held_sounds import HeldSound
from wordclock.verify.untranscribed import SHORTEST

# In seconds, chosen on the development sets of benchmarks/fillers.py.
ONSET, RELEASE = 0.1, 0.15  # by which a filler may reach past its held sound
CLOSING = 0.3  # the same for the hum of an "um" whose vowel alone was found held


def fit_fillers(passage: Passage, sounds: Sequence[HeldSound]) -> None:
    """Fit each filler to the held sound that it lies on. What it gives up is untranscribed."""
    words = passage.words
    for place, word in enumerate(words):
        own = [s for s in sounds if word.get("filler") and s.start < word["end"] and word["start"] < s.end]
        if not own:
            continue
        earliest = words[place - 1]["end"] if place else 0.0
        latest = words[place + 1]["start"] if place + 1 < len(words) else inf
        tail = RELEASE if own[-1].has_hum or not word["probability"] else CLOSING
        start = max(min(word["start"], own[0].start), own[0].start - ONSET, earliest)
        end = min(max(word["end"], own[-1].end), own[-1].end + tail, latest)
        left = Span(start=word["start"], end=start), Span(start=end, end=word["end"])
        passage.untranscribed = [
            *passage.untranscribed,
            *(s for s in left if s["end"] - s["start"] > SHORTEST),
        ]
        _move_edges(word, start, end)


def _move_edges(word: Word, start: float, end: float) -> None:
    word["start"], word["end"] = start, end
    if phones := word.get("phones"):
        phones[0]["start"], phones[-1]["end"] = start, end
        settle_times(phones, start, end)
