"""The states of the path search, and what each of them scores on the acoustic network's evidence."""

from functools import cache

import numpy as np

from wordclock.backends.base import Array, Backend, Floats, Ints
from wordclock.backends.numba_internals import cached
from wordclock.timing.forced.acoustic_model import shipped_weights
from wordclock.timing.forced.phones import (
    BEFORE_REST,
    FILLED_PAUSE,
    HALVES,
    IS_CONSONANT,
    LOOSE_SOUNDS,
    NEAREST_PHONE,
    PAUSE,
    PHONES,
    READ_OUT,
    UNKNOWN,
    likenesses,
)
from wordclock.timing.forced.viterbi import ENTER, JUMP, MAP, STAY

# The table's columns. Sound s has 2s and 2s + 1: its two halves, or for PAUSE these two.
SILENCE, ASIDE = 0, 1  # an aside is whatever the text leaves out, with the pauses in it
FILLED = 2 * FILLED_PAUSE  # an aside that expects a filler
# Then come the gains for entering a state.
PHONE_BORDER, WORD_START, WORD_END, NO_BORDER, ASIDE_START = range(
    2 * len(NEAREST_PHONE), 2 * len(NEAREST_PHONE) + 5
)
# For a sound's first and second state: within a word, at its start, and in a pause.
ENTRIES = np.array([(PHONE_BORDER, NO_BORDER), (WORD_START, WORD_START), (WORD_END, ASIDE_START)])

# The constants are round values from broad optima over the cases of benchmarks/timing.py.
# For each gain above, the weights of the three borders' log probabilities, and a fixed part. An aside begins
# as a word does, so that it takes a filler cheaply but not the fading end of a word.
GAIN_WEIGHTS = np.array([[2.5, 0, 0], [0, 5, 0], [0, 0, 4], [0, 0, 0], [0, 2, 0]], np.float32).T
FIXED_GAINS = np.array([0, 0, 0, 0, -8], np.float32)
BORDER_FLOOR = 0.01
SOUND_WEIGHT = 1.4  # against the attention's 1
TRUSTED = 0.65  # the clarity under which that weight falls
GAP_BONUS = 0.25  # in place of the attention that a word has
CONSONANT_COST = 0.5  # a frame; without it, a sung word begins in the music before it
MISREAD = 0.01  # the share of a phone's frames that may sound like any speech
LOOSENESS = 0.5  # the same for a loose letter
WITHOUT_SPEECH = 0.01  # the likelihood of a sound where there is no speech
IN_REST = 30  # the same for the end of a sound that a rest may follow: nearly a pause's
# The likelihoods, without and with speech, of the states that stand for no particular phone.
FLAT = {SILENCE: (32, 0.035), ASIDE: (32, 1.7), 2 * READ_OUT: (3, 2.2), 2 * READ_OUT + 1: (3, 2.2)}
FLAT[FILLED] = FLAT[ASIDE]
# An aside is often a filler, so it explains those phones about as well as a word's own sound does, and a
# written filler does the same. At twice these likelihoods, asides took the vowels of drawn-out words.
IN_FILLER = {"@": {"ʌ": 30, "ɛ": 30, "ɝ": 30, "ø": 30, "æ": 15, "ɑ": 15, "ɔ": 10}, "~": {"m": 30}}


@cached
def states_of(sounds: Ints, frames: int) -> Ints:
    """(4, states): two for each pause, and two for each other sound if the frames are enough for that."""
    states, count, last = np.empty((4, 2 * len(sounds)), np.int64), 0, len(sounds) - 1
    for row, sound in enumerate(sounds):
        is_gap = sound == PAUSE
        opens_word = not is_gap and row > 0 and sounds[row - 1] == PAUSE
        # Beside a sound that is only loosely known, an aside that expects a filler would take its time.
        may_be_filled = is_gap and max(sounds[max(row - 1, 0)], sounds[min(row + 1, last)]) < UNKNOWN
        for half in range(2 if is_gap or 2 * len(sounds) <= frames else 1):
            is_start = opens_word and not half
            states[STAY, count] = FILLED if may_be_filled and half else 2 * sound + half
            states[ENTER, count] = ENTRIES[2 * is_gap + is_start, half]
            states[MAP, count], states[JUMP, count] = row, is_start
            count += 1
    return states[:, :count]


def sound_weights(clarities: Floats) -> Floats:
    """Return how much each window's phones count beside the anchors."""
    return (SOUND_WEIGHT * np.clip(clarities / TRUSTED, 0.01, 1) ** 3).astype(np.float32)


def score_table(backend: Backend, halves: Array, borders: Array, clarities: Floats) -> Array:
    """Turn the phones' probabilities and the borders' logits into scores: (passages, frames, columns)."""
    xp = backend.xp
    sounds = xp.log(backend.product(halves, shipped_likelihoods()))
    sounds *= backend.array(sound_weights(clarities))[:, None, None]
    sounds += backend.array(stay_gains())
    probabilities = 1 / (1 + xp.exp(-xp.clip(xp.asarray(borders, dtype=xp.float32), -20, 20)))
    gains = backend.product(xp.log(probabilities + BORDER_FLOOR), GAIN_WEIGHTS) + backend.array(FIXED_GAINS)
    return xp.concatenate([sounds, gains], axis=2)


@cache
def stay_gains() -> Floats:
    """Return what each state gains in every frame. Vowels and pauses can last, and consonants seldom do."""
    gains = np.repeat(-CONSONANT_COST * IS_CONSONANT, 2)
    gains[[SILENCE, ASIDE, FILLED]] = GAP_BONUS
    return gains.astype(np.float32)


@cache
def shipped_likelihoods() -> Floats:
    return likelihoods(shipped_weights()["acoustic.shares"])


def likelihoods(shares: Floats) -> Floats:
    """How much likelier than its share of speech a state makes each class: (classes, 2 * sounds)."""
    alike = np.kron(likenesses()[:, 1:], np.eye(2)) / shares[1:]
    sounds = np.repeat(np.arange(len(NEAREST_PHONE)), 2)
    resting = np.isin(sounds, list(BEFORE_REST.values()))
    anything = np.select([(sounds < UNKNOWN) | resting, sounds == UNKNOWN], [MISREAD, 1], LOOSENESS)
    ratios = np.full((HALVES, len(sounds)), WITHOUT_SPEECH, np.float32)
    ratios[1:] = alike.T * (1 - anything) + anything
    ratios[PAUSE, np.flatnonzero(resting)[1::2]] = IN_REST
    for column, (silent, spoken) in FLAT.items():
        ratios[PAUSE, column], ratios[1:, column] = silent, spoken
    for sign, phones in IN_FILLER.items():
        columns = [FILLED, 2 * LOOSE_SOUNDS[sign], 2 * LOOSE_SOUNDS[sign] + 1]
        for phone, likelihood in phones.items():
            second_half = 2 * PHONES.index(phone)
            ratios[second_half - 1 : second_half + 1, columns] = likelihood
    return ratios
