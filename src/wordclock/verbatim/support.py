"""Whether the words that were put back into a text have a sound of their own."""

from collections.abc import Sequence

import numpy as np

from wordclock.asr.passage import Passage
from wordclock.backends.base import Floats
from wordclock.timing.forced.evidence import EVIDENCE
from wordclock.transcript import Word
from wordclock.vad.loudness import frame_at
from wordclock.verbatim.proposals import Proposal, shared_time
from wordclock.verbatim.voice import Voice
from wordclock.verify.fit import ABSENT

# These were chosen on the development sets of benchmarks/fillers.py.
SHORTEST_FILLER = 0.1  # seconds
CLEAR_FILLER = 0.2  # seconds, from which one that the model wrote is believed whatever the voice
LEAST_VOICED = 0.35  # of its frames; a creaky one has few
RESTLESS = 4.2  # decibels, see `Voice.change`
OVER_BAND = 15  # decibels of `Voice.prominence`, under which a held sound may as well be a sung note
JOINED, WITHIN_WORD = 0.03, 0.1  # seconds after a word's end, and before it
SURE_FILLER = 0.15  # fit score; the drawn-out ends of words in read speech had up to 0.1
LIKELY_ABSENT = 0.5  # probability
WRITTEN_FIT = 1.0  # the least phone fit of a repeat that the model wrote
ECHO_FIT = 2.5  # the same for both copies, if only the sound speaks for it


def supported(proposals: Sequence[Proposal], timed: Passage, classes: Floats, voice: Voice) -> list[Proposal]:
    """Return what the sound supports of the proposals. `timed` is the text with all of them."""
    assert timed.evidence is not None
    kept, added, words, fits = [], 0, timed.words, timed.evidence[:, EVIDENCE.index("phone_fit")]
    for proposal in proposals:
        first, count = proposal.place + added, len(proposal.words)
        own, added = range(first, first + count), added + count
        repeated = [place for place in own if not words[place].get("filler")]
        is_repeat = bool(repeated) and classes[repeated, ABSENT].mean() < LIKELY_ABSENT
        if is_repeat and proposal.is_written:
            is_repeat = fits[repeated].mean() >= WRITTEN_FIT
        elif is_repeat:
            is_repeat = min(fits[own].mean(), fits[own.stop :][:count].mean()) >= ECHO_FIT
        said = [
            word
            for word, place in zip(proposal.words, own, strict=True)
            if (is_repeat if place in repeated else classes[place, ABSENT] < LIKELY_ABSENT)
            if place in repeated or _is_filler(words[place], None if proposal.is_written else word, voice)
            if proposal.is_written or place in repeated or not _is_drawn_out_end(words, place, word)
        ]
        if said:
            kept.append(proposal._replace(words=said))
    return kept


def _is_drawn_out_end(words: Sequence[Word], place: int, sound: Word) -> bool:
    """Return whether a held sound only prolongs the word before: it begins within it, or ends the speech."""
    if not place or words[place]["score"] >= SURE_FILLER:
        return False
    end = words[place - 1]["end"]
    is_last = place + 1 == len(words) and words[place]["start"] - end < JOINED
    return is_last or sound["start"] < end - WITHIN_WORD


def _is_filler(word: Word, sound: Word | None, voice: Voice) -> bool:
    """`sound` is the held sound that it was proposed for, unless the model wrote it."""
    length = word["end"] - word["start"]
    frames = np.arange(frame_at(word["start"]), min(frame_at(word["end"]) + 1, len(voice.change)))
    if sound:
        length = shared_time(word, sound)
    elif length >= CLEAR_FILLER:
        return True
    return bool(
        length >= SHORTEST_FILLER
        and voice.pitch(frames)[0].mean() >= LEAST_VOICED
        and (
            np.median(voice.prominence[frames]) > OVER_BAND
            if sound
            else np.median(voice.change[frames]) < RESTLESS
        )
    )
