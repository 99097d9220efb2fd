"""Random pop and rock arrangements, played on a General MIDI sound font."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tinysoundfont import Synth

from training.backgrounds import PIECE, SCALE, in_a_hall, unit_power
from wordclock.backends.base import Floats
from wordclock.transcript import SAMPLE_RATE

# General MIDI programs. The choirs and voices (52 to 54, 85, 91) are left out.
BASSES = range(32, 40)
CHORDS = [
    *range(8),
    *range(16, 24),
    *[*range(24, 32)] * 4,
    46,
    *range(48, 52),
    61,
    62,
    88,
    89,
    90,
    *range(92, 96),
]
LEADS = [*range(32), *range(40, 47), *range(56, 85), 86, 87, *range(104, 112)]
KITS = 0, 8, 16, 24, 25, 32, 40
KICK, SNARES, CYMBALS, PERCUSSION = 36, (38, 40, 39, 37), (42, 44, 46, 51, 54, 69, 70), range(41, 82)
BAR = 16  # steps


class Note(NamedTuple):
    step: int
    steps: float
    key: int


def accompaniment(sound_font: Path, seed: int) -> Floats:
    """Return PIECE samples of unit power."""
    random = np.random.default_rng(seed)
    step = int(SAMPLE_RATE * 15 / random.uniform(70, 170))
    steps, tonic = PIECE // step, int(random.integers(12))
    roots = np.repeat(random.integers(7, size=steps), random.choice([8, 16, 16]))[:steps]

    def part(
        programs: list[int] | range, notes: Iterator[Note], gain: float, is_drums: bool = False
    ) -> Floats:
        keys = [note._replace(key=note.key + tonic * (not is_drums)) for note in notes]
        sound = unit_power(_play(sound_font, int(random.choice(programs)), is_drums, keys, step, random))
        drive = random.choice([0.1, 0.1, 0.5, 3])
        return unit_power(np.tanh(sound * drive)) * gain * random.uniform(0.4, 1)

    mix = sum(part(CHORDS, _chords(roots, random), 1) for _ in range(random.integers(1, 4)))
    mix += sum(part(LEADS, _lead(steps, random), 1.2) for _ in range(random.choice([0, 0, 1, 1, 2])))
    if random.uniform() < 0.8:
        mix += part(BASSES, _bass(roots, random), 1.5)
    if random.uniform() < 0.8:
        mix += part(list(KITS), _drums(steps, random), 1.8, is_drums=True)
    mix = unit_power(mix) + in_a_hall(mix, random) * random.uniform(0, 0.6)
    return unit_power(np.tanh(mix * random.uniform(0.1, 0.7))).astype(np.float16)


def _key(degree: int) -> int:
    return int(12 * (degree // 7) + SCALE[degree % 7])


def _rhythm(steps: int, random: np.random.Generator) -> list[tuple[int, int]]:
    """Return the steps of a bar's repeated pattern, each with the steps until the next."""
    grid = random.choice([1, 2, 2, 2, 4, 8, 16])
    bar = (np.arange(BAR) % grid == 0) & (random.uniform(size=BAR) < random.uniform(0.5, 1.2))
    bar[random.choice([0, 0, 2])] = True
    hits = np.flatnonzero(np.resize(bar, steps))
    return list(zip(hits.tolist(), np.diff(hits, append=steps).tolist(), strict=True))


def _chords(roots: np.ndarray, random: np.random.Generator) -> Iterator[Note]:
    low, held, is_broken = 12 * random.integers(3, 6), random.uniform(0.3, 1.1), random.uniform() < 0.3
    shape = [(0, 2, 4), (0, 4, 7), (0, 4, 7, 9, 11), (0, 2, 4, 6)][random.integers(4)]
    for step, steps in _rhythm(len(roots), random):
        for degree in [random.choice(shape)] if is_broken else shape:
            yield Note(step, steps * held * (1 + 2 * is_broken), low + _key(roots[step] + degree))


def _bass(roots: np.ndarray, random: np.random.Generator) -> Iterator[Note]:
    for step, steps in _rhythm(len(roots), random):
        yield Note(step, steps * 0.9, 24 + _key(roots[step] + random.choice([0, 0, 0, 4, 7])))


def _lead(steps: int, random: np.random.Generator) -> Iterator[Note]:
    step, degree = 0, int(random.integers(28, 44))
    while step < steps:
        length, degree = int(random.choice([1, 2, 2, 2, 4, 4, 6, 12])), degree + int(random.integers(-2, 3))
        if random.uniform() < 0.85:
            yield Note(step, length, _key(min(max(degree, 24), 48)))
        step += length


def _drums(steps: int, random: np.random.Generator) -> Iterator[Note]:
    snare = random.choice(SNARES)
    yield from (Note(step, 2, snare) for step in range(4, steps, 8))
    for key in KICK, random.choice(CYMBALS), *random.choice(PERCUSSION, random.integers(3)):
        yield from (Note(step, 2, key) for step, _ in _rhythm(steps, random))


@cache
def _synth(sound_font: Path) -> tuple[Synth, int]:
    synth = Synth(samplerate=SAMPLE_RATE)
    return synth, synth.sfload(str(sound_font))


def _play(
    sound_font: Path, program: int, is_drums: bool, notes: list[Note], step: int, random: np.random.Generator
) -> Floats:
    synth, font = _synth(sound_font)
    synth.sounds_off()
    synth.generate(SAMPLE_RATE // 10)
    synth.program_select(0, font, 0, program, is_drums)
    # Each event is its sample, the velocity (0 ends a note) and the key.
    events = [
        (note.step * step + random.integers(1, 200), random.integers(70, 127), note.key) for note in notes
    ]
    events += [(int((note.step + note.steps) * step), 0, note.key) for note in notes]
    parts, played = [], 0
    for sample, velocity, key in sorted([*events, (PIECE, 0, 0)]):
        if played < min(sample, PIECE):
            parts.append(np.frombuffer(synth.generate(int(min(sample, PIECE) - played)), np.float32))
            played = sample
        if velocity:
            synth.pitchbend(0, int(8192 + random.normal() * 500))
            synth.noteon(0, int(key), int(velocity))
        else:
            synth.noteoff(0, int(key))
    return np.concatenate(parts).reshape(-1, 2).mean(axis=1)
