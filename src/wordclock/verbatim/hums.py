"""Finding a lone "mm" by its spectrum. The acoustic model knows a hum only as the m of a word."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

import numpy as np

from wordclock.asr.passage import Passage
from wordclock.media.mel import FRAME_RATE
from wordclock.text.fillers import written_filler
from wordclock.transcript import SAMPLE_RATE, Phone, Word
from wordclock.vad.flags import runs
from wordclock.vad.loudness import frame_at
from wordclock.verbatim.held_sounds import LEAST_VOICED, MOST_HELD
from wordclock.verbatim.proposals import Proposal
from wordclock.verbatim.voice import Voice
from wordclock.windows.merge import middle

# These were chosen on the meetings of benchmarks/fillers.py, and on speech over music.
SHORTEST = 18  # frames
MURMUR, DEEP_MURMUR = 10, 16  # decibels, see `Voice.murmur`: of all its frames, and of the median one
BESIDE_WORD = 15  # frames in which a hum may be the word's own start or end
MOST_SILENT = 0.8  # the acoustic model's probability of no speech; for a bass note it is nearly 1
PROMINENT = 20  # decibels, see `Voice.prominence`
WANDER = 1.2  # semitones by which the median frame is off its pitch; rumble has no steady one
LOWEST_PITCH = 12 * np.log2(90 / SAMPLE_RATE)  # 90 Hz in the semitones of `Voice.pitch`
DIP = 6  # decibels between the two beats of "mm-hmm", which is a reply and no filler
SCORE = 0.5  # not calibrated, since too few hums are labelled


def hums(voice: Voice, passage: Passage) -> Iterator[Proposal]:
    """Yield the hums between the words, with their final times, since the aligner could not place them."""
    for first, stop in _hummed_frames(voice, passage.words):
        start, end = first / FRAME_RATE, stop / FRAME_RATE
        text = written_filler(passage.language, has_vowel=False, has_hum=True)
        hum = Word(word=text, start=start, end=end, probability=0.0, score=SCORE, filler=True)
        if passage.options.phones:
            hum["phones"] = [Phone(phone="m", start=start, end=end)]
        yield Proposal(bisect_left(passage.words, start, key=middle), [hum], is_written=False)


def _hummed_frames(voice: Voice, words: Sequence[Word]) -> Iterator[tuple[int, int]]:
    for first, stop in runs((voice.murmur > MURMUR) & (voice.prominence > PROMINENT)).tolist():
        if not SHORTEST <= stop - first <= MOST_HELD or _is_near_word(words, first, stop):
            continue
        own = slice(first, stop)
        is_hum = np.median(voice.murmur[own]) > DEEP_MURMUR and voice.silence[own].mean() < MOST_SILENT
        if is_hum and _is_one_note(voice, own):
            yield first, stop


def _is_near_word(words: Sequence[Word], first: int, stop: int) -> bool:
    return any(
        frame_at(w["start"]) - BESIDE_WORD < stop and first < frame_at(w["end"]) + BESIDE_WORD for w in words
    )


def _is_one_note(voice: Voice, own: slice) -> bool:
    is_voiced, pitches = voice.pitch(np.arange(own.start, own.stop))
    levels, pitch = voice.prominence[own], np.median(pitches)
    sides = np.minimum(np.maximum.accumulate(levels), np.maximum.accumulate(levels[::-1])[::-1])
    return bool(
        is_voiced.mean() > LEAST_VOICED
        and pitch > LOWEST_PITCH
        and np.median(np.abs(pitches - pitch)) < WANDER
        and (sides - levels).max() < DIP
    )
