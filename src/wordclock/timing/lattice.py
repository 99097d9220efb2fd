"""The states of the path search, and what each of them scores on the acoustic network's evidence."""

from functools import cache

import numpy as np

from wordclock.backends.base import Array, Backend, Floats, Ints
from wordclock.timing.acoustics import shipped_weights
from wordclock.timing.path import ENTER, JUMP, MAP, STAY
from wordclock.timing.phones import HALVES, PAUSE, UNKNOWN
from wordclock.timing.sounds import NEAREST_PHONE, likenesses

# The table's columns: the gap, both halves of every sound, and then what it gains to enter a state.
GAP = 0
PHONE_BORDER, WORD_START, WORD_END, NO_BORDER = 2 * len(NEAREST_PHONE) - 1 + np.arange(4)

MISREAD = 0.03  # the share of a phone's frames that may sound like any other speech
LOOSENESS = 0.3  # the same for a letter of another language
UNHEARD = 0.01  # a word's likelihood where the network hears no speech
SILENCE = 3.0  # the gap's there
UNWRITTEN = 0.3  # the gap's where it does hear speech
GAP_BONUS = 1.0  # in place of the attention that a word has
GAP_COST = 4.0
SOUND_WEIGHT = 1.0
BORDER_WEIGHT = 1.0
WORD_WEIGHT = 1.0
BORDER_FLOOR = 0.01


def states_of(sounds: Ints, frames: int) -> Ints:
    """(4, states): one for each pause, and two for each other sound if the frames are enough for that."""
    lengths = np.where((sounds == PAUSE) | (2 * len(sounds) > frames), 1, 2)
    rows = np.repeat(np.arange(len(sounds)), lengths)
    second = np.append(False, rows[1:] == rows[:-1])
    gap = sounds[rows] == PAUSE
    first_of_word = np.append(False, gap[:-1])
    states = np.empty((4, len(rows)), np.int64)
    states[STAY] = np.where(gap, GAP, 2 * sounds[rows] - 1 + second)
    states[ENTER] = np.select([gap, first_of_word, second], [WORD_END, WORD_START, NO_BORDER], PHONE_BORDER)
    states[MAP], states[JUMP] = rows, first_of_word
    return states


def score_table(backend: Backend, halves: Array, borders: Array) -> Array:
    """From the chances of the phones' halves and the borders' logits: (passages, frames, columns)."""
    xp = backend.xp
    sounds = SOUND_WEIGHT * xp.log(halves @ backend.array(_likelihoods()))
    sounds[:, :, GAP] += GAP_BONUS
    borders = xp.log(1 / (1 + xp.exp(-xp.clip(borders, -20, 20))) + BORDER_FLOOR)
    phone, start, end = borders[:, :, :1], borders[:, :, 1:2], borders[:, :, 2:]
    return xp.concatenate(
        [sounds, BORDER_WEIGHT * phone, WORD_WEIGHT * start, WORD_WEIGHT * end - GAP_COST, 0 * end], axis=2
    )


@cache
def _likelihoods() -> Floats:
    """How much likelier than speech in general a state makes each class: (classes, gap and sounds' halves)."""
    alike = np.kron(likenesses()[1:, 1:], np.eye(2)) / shipped_weights()["hear.shares"][1:]
    sounds = np.repeat(np.arange(1, len(NEAREST_PHONE)), 2)
    anything = np.select([sounds < UNKNOWN, sounds == UNKNOWN], [MISREAD, 1], LOOSENESS)
    ratios = np.empty((HALVES, 1 + len(sounds)), np.float32)
    ratios[PAUSE, GAP], ratios[PAUSE, 1:] = SILENCE, UNHEARD
    ratios[1:, GAP], ratios[1:, 1:] = UNWRITTEN, alike.T * (1 - anything) + anything
    return ratios
