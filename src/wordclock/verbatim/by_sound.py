"""Fillers and repeats that a window's text may have left out, from its sound alone."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

import numpy as np

from wordclock.asr.passage import Line, Passage
from wordclock.backends.base import Backend, passes, rectangle
from wordclock.media.mel import FRAME_RATE
from wordclock.text.fillers import written_filler
from wordclock.text.words import bare_word
from wordclock.timing.forced.evidence import CLARITY
from wordclock.timing.forced.g2p import pronounce, said_characters
from wordclock.timing.forced.phones import PAUSE
from wordclock.timing.forced.search import Acoustics, search
from wordclock.transcript import Span, Word
from wordclock.verbatim.held_sounds import HeldSound
from wordclock.verbatim.proposals import Proposal, shared_time
from wordclock.windows.merge import middle

# These were chosen on the development sets of benchmarks/fillers.py.
LETTER_TIME = 0.04  # seconds that a word must keep for each letter, if a filler is taken out of it
NEAR = 0.6  # seconds between a repeat and the words that it repeats
LONGEST_PHRASE = 4  # words
PACES = 0.6, 2.2  # the least and most length of a repeat, against that of the words that it repeats
LEAST_FIT = 1.8  # of its phones, as `Path.phone_fit` has it
TOUCHING = 0.05  # seconds of overlap that are only an error of the edges
MARGIN = 4  # frames
CLEAR = 0.65  # the clarity from which the aligner leaves most omitted sounds to no word


def may_hesitate(passage: Passage, sounds: Sequence[HeldSound]) -> bool:
    """Return False for clear speech in which every sound has its word, and none is a filler or drawn out."""
    assert passage.evidence is not None
    return bool(
        passage.untranscribed
        or passage.evidence[0, CLARITY] < CLEAR
        or any(sound.is_long for sound in sounds)
        or any(word.get("filler") for word in passage.words)
    )


def held_fillers(passage: Passage, sounds: Sequence[HeldSound]) -> Iterator[Proposal]:
    """Yield a filler for each held sound that lies between words, or that a word does not need."""
    words = passage.words
    for sound in sounds:
        text = written_filler(passage.language, sound.has_vowel, sound.has_hum)
        filler = Word(word=text, start=sound.start, end=sound.end, probability=0.0, filler=True)
        # A hum within a word is the word's own m or n.
        may_split = sound.is_long and sound.has_vowel
        if all(
            shared_time(word, filler) < TOUCHING or (may_split and _can_spare(word, filler)) for word in words
        ):
            yield Proposal(bisect_left(words, middle(filler), key=middle), [filler], is_written=False)


def _can_spare(word: Word, filler: Word) -> bool:
    if word.get("filler"):
        return False
    shared = shared_time(word, filler)
    kept = max(filler["start"] - word["start"], word["end"] - filler["end"])
    needed = LETTER_TIME * (1 + len(said_characters(word["word"])))
    return kept >= needed or shared < min(kept, (filler["end"] - filler["start"]) / 4)


def echoed_words(backend: Backend, acoustics: Acoustics, window: int, passage: Passage) -> list[Proposal]:
    """Return the words beside each untranscribed sound that fit it best, if any fit it well."""
    tries = [(span, each) for span in passage.untranscribed for each in _neighbours(passage.words, span)]
    fits = [fit for some in passes(tries, 64) for fit in _fits(backend, acoustics, window, passage, some)]
    ranked = sorted(zip(fits, tries, strict=True), key=lambda pair: pair[0])
    return list({proposal.place: proposal for fit, (_, proposal) in ranked if fit >= LEAST_FIT}.values())


def _neighbours(words: Sequence[Word], span: Span) -> Iterator[Proposal]:
    place, length = bisect_left(words, span["start"], key=middle), span["end"] - span["start"]
    for count in range(1, LONGEST_PHRASE + 1):
        for first in place, place - count:
            phrase = words[max(first, 0) : first + count]
            if len(phrase) < count or any(word.get("filler") for word in phrase):
                continue
            start, end = phrase[0]["start"], phrase[-1]["end"]
            if (
                max(start - span["end"], span["start"] - end) < NEAR
                and PACES[0] < length / (end - start) < PACES[1]
            ):
                yield Proposal(first, [{**word, "word": bare_word(word["word"])} for word in phrase], False)


def _fits(
    backend: Backend,
    acoustics: Acoustics,
    window: int,
    passage: Passage,
    tries: Sequence[tuple[Span, Proposal]],
) -> list[float]:
    """Align each proposal with its span alone, and return the mean fit of the span's frames."""
    speech, texts = acoustics.speech[window], [Line([], 0.0, 0.0, each.words) for _, each in tries]
    frames = [
        np.arange(
            max(round(s["start"] * FRAME_RATE) - MARGIN, 0),
            min(round(s["end"] * FRAME_RATE) + MARGIN, len(speech)),
        )
        for s, _ in tries
    ]
    sounds = [pronounce(Passage(0, passage.language, passage.options, [text]), 1.0)[0] for text in texts]
    table = acoustics.table[window][backend.array(rectangle(frames))]
    parts = acoustics._replace(
        table=table,
        speech=[speech[own] for own in frames],
        clarities=acoustics.clarities[[window] * len(tries)],
    )
    gains = np.float32(1) * (rectangle(sounds) != PAUSE)
    maps = backend.array(np.repeat(gains[:, None], table.shape[1] // 2 + 1, axis=1))
    paths = search(backend, parts, maps, sounds)
    return [float((path.phone_fit * (path.anchor > 0))[MARGIN:-MARGIN].mean()) for path in paths]
