"""The states of the path search, and what each of them scores on the acoustic network's evidence."""

from functools import cache

import numpy as np

from wordclock.backends.base import Array, Backend, Floats, Ints
from wordclock.timing.acoustics import shipped_weights
from wordclock.timing.path import ENTER, JUMP, MAP, STAY
from wordclock.timing.phones import HALVES, PAUSE, UNKNOWN
from wordclock.timing.sounds import NEAREST_PHONE, likenesses

# The table's columns. Sound s has 2s and 2s + 1: a phone's two halves, or for PAUSE these two.
SILENCE, ASIDE = 0, 1  # an aside is whatever the text leaves out, with the pauses in it
# Then come the gains for entering a state.
PHONE_BORDER, WORD_START, WORD_END, NO_BORDER, ASIDE_START = 2 * len(NEAREST_PHONE) + np.arange(5)

MISREAD = 0.01  # the share of a phone's frames that may sound like any other speech
KINDRED = 0.1
LOOSENESS = 0.5  # the same for a letter of another language
UNHEARD = 0.01  # a word's likelihood where the network hears no speech
QUIET = 32.0
NOT_QUIET = 0.035
UNWRITTEN = 1.7
GAP_BONUS = 0.25
SOUND_WEIGHT = 1.4
TRUSTED = 0.55
DOUBT = 3.0
ASIDE_COST = 15.0
GAP_COST = 3.0
BORDER_WEIGHT = 2.5
WORD_WEIGHT = 3.5
END_WEIGHT = 2.0
BORDER_FLOOR = 0.01
KIN = "AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW|S Z|T D|SH ZH CH JH|M N NG|TH DH F V|K G|P B"


def states_of(sounds: Ints, frames: int) -> Ints:
    """(4, states): two for each pause, and two for each other sound if the frames are enough for that."""
    lengths = np.where((sounds == PAUSE) | (2 * len(sounds) <= frames), 2, 1)
    rows = np.repeat(np.arange(len(sounds)), lengths)
    second = np.append(False, rows[1:] == rows[:-1])
    gap = sounds[rows] == PAUSE
    first_of_word = np.append(False, gap[:-1]) & ~gap
    borders = {ASIDE_START: gap & second, WORD_END: gap, WORD_START: first_of_word, NO_BORDER: second}
    states = np.empty((4, len(rows)), np.int64)
    states[STAY], states[MAP], states[JUMP] = 2 * sounds[rows] + second, rows, first_of_word
    states[ENTER] = np.select(list(borders.values()), list(borders), PHONE_BORDER)
    return states


def score_table(backend: Backend, halves: Array, borders: Array, clarities: Floats) -> Array:
    """From the chances of the phones' halves and the borders' logits: (passages, frames, columns)."""
    xp = backend.xp
    trust = backend.array(SOUND_WEIGHT * np.minimum(clarities / TRUSTED, 1).astype(np.float32) ** DOUBT)[
        :, None, None
    ]
    sounds = trust * xp.log(halves @ backend.array(_likelihoods()))
    sounds[:, :, [SILENCE, ASIDE]] += GAP_BONUS
    borders = xp.log(1 / (1 + xp.exp(-xp.clip(borders, -20, 20))) + BORDER_FLOOR)
    phone, start, end = borders[:, :, :1], borders[:, :, 1:2], borders[:, :, 2:]
    gains = [
        BORDER_WEIGHT * phone,
        WORD_WEIGHT * start,
        END_WEIGHT * end - GAP_COST,
        0 * end,
        0 * end - ASIDE_COST,
    ]
    return xp.concatenate([sounds, *gains], axis=2)


@cache
def _likelihoods() -> Floats:
    """How much likelier than speech in general a state makes each class: (classes, 2 * sounds)."""
    from wordclock.timing.phones import PHONES

    kin = np.eye(len(PHONES))
    for group in KIN.split("|"):
        members = [PHONES.index(name) for name in group.split()]
        kin[np.ix_(members, members)] = 1 / len(members)
    alike = likenesses() @ (np.eye(len(PHONES)) * (1 - KINDRED) + kin * KINDRED)
    alike = np.kron(alike[:, 1:], np.eye(2)) / shipped_weights()["hear.shares"][1:]
    sounds = np.repeat(np.arange(len(NEAREST_PHONE)), 2)
    anything = np.select([sounds < UNKNOWN, sounds == UNKNOWN], [MISREAD, 1], LOOSENESS)
    ratios = np.full((HALVES, len(sounds)), UNHEARD, np.float32)
    ratios[1:] = alike.T * (1 - anything) + anything
    ratios[PAUSE, [SILENCE, ASIDE]] = QUIET
    ratios[1:, [SILENCE, ASIDE]] = NOT_QUIET, UNWRITTEN
    return ratios
