"""Backgrounds for the training speech: recorded noise and music, synthetic music, and a crowd."""

from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve, lfilter

from training.recordings import read_sound
from wordclock.backends.base import Floats
from wordclock.transcript import SAMPLE_RATE

# Not the jazz and the cafe, which the benchmark mixes in, nor the clips that forbid commercial use.
RECORDED = (
    "music_classical noise_city noise_fireplace noise_pink-noise noise_storm noise_train noise_wind whale"
)
PIECE = 10 * SAMPLE_RATE
SCALE = np.array([0, 2, 4, 5, 7, 9, 11])


def backgrounds(data: Path, speech: Floats, random: np.random.Generator, count: int) -> Floats:
    """Return backgrounds of unit power, with shape (4 * count, PIECE)."""
    clips = [read_sound(data / "non-speech" / f"{name}.ogg") for name in RECORDED.split()]
    pieces = [
        _replayed(clips[0 if index % 3 == 0 else random.integers(len(clips))], random)
        for index in range(count)
    ]
    pieces += [_music(random) for _ in range(count * 3 // 2)]
    pieces += [_crowd(speech, random) for _ in range(count // 2)]
    pieces += [_noise(random) for _ in range(count)]
    return np.stack([unit_power(piece) for piece in pieces]).astype(np.float32)


def unit_power(sound: Floats) -> Floats:
    return sound / (sound.std() + 1e-9)


def _replayed(clip: Floats, random: np.random.Generator) -> Floats:
    places = random.uniform(0, len(clip)) + np.arange(PIECE) * 2 ** random.uniform(-1, 1)
    return np.interp(places % len(clip), np.arange(len(clip)), clip)


def _crowd(speech: Floats, random: np.random.Generator) -> Floats:
    starts = random.integers(len(speech) - PIECE, size=random.integers(5, 16))
    return in_a_hall(sum(unit_power(speech[start : start + PIECE]) for start in starts), random) + _knocks(
        random
    )


def in_a_hall(sound: Floats, random: np.random.Generator) -> Floats:
    echo = random.normal(size=8000) * np.exp(-np.arange(8000) / random.uniform(200, 2000))
    return unit_power(fftconvolve(sound, echo)[:PIECE])


def _coloured(length: int, random: np.random.Generator) -> Floats:
    return unit_power(lfilter([1], [1, -random.uniform(-0.6, 0.99)], random.normal(size=length)))


def _noise(random: np.random.Generator) -> Floats:
    swell = np.interp(
        np.arange(PIECE), np.linspace(0, PIECE, 20), random.normal(size=20) * random.uniform(0, 0.6)
    )
    hum = np.sin(np.arange(PIECE) * 2 ** random.uniform(-5.7, 0)) * random.choice([0, 0, 2])
    return _coloured(PIECE, random) * np.exp(swell) + hum + _knocks(random) * random.choice([0, 1, 5])


def _knocks(random: np.random.Generator) -> Floats:
    sound = np.zeros(PIECE)
    for start in random.integers(PIECE - 4000, size=random.integers(25)):
        sound[start : start + 4000] += _hit(random) * random.uniform(0, 4)
    return sound


def _hit(random: np.random.Generator) -> Floats:
    ring = np.sin(np.arange(4000) * 2 ** random.uniform(-5.5, 1.3))
    return (_coloured(4000, random) * random.uniform() + ring) * np.exp(
        -np.arange(4000) / 2 ** random.uniform(5, 10.5)
    )


def _music(random: np.random.Generator) -> Floats:
    beat, key = int(random.uniform(0.11, 0.35) * SAMPLE_RATE), random.integers(12)
    sound = sum(
        unit_power(_part(beat, key, random)) * random.uniform(0.2, 1) for _ in range(random.integers(1, 6))
    )
    for _ in range(random.integers(4)):
        hit, bar = _hit(random) * random.uniform(0.5, 5), random.uniform(size=8) < 0.45
        for step, start in enumerate(range(0, PIECE - len(hit), beat)):
            sound[start : start + len(hit)] += hit * bar[step % 8]
    return unit_power(sound) + in_a_hall(sound, random) * random.uniform()


def _part(beat: int, key: int, random: np.random.Generator) -> Floats:
    """Synthesise one instrument's notes: plucked or held, steady or wavering."""
    octave, attack, decay = random.integers(5), 2 ** random.uniform(4, 10), 2 ** random.uniform(10, 16)
    vibrato, glide = random.choice([0, 0, 0.015]), random.choice([0, 0, 0, 0, 0.3])
    partials = random.uniform(size=40) ** 2 / np.arange(1, 41) ** random.uniform(0.3, 2.5)
    sound, start = np.zeros(PIECE), 0
    while start < PIECE:
        ticks = np.arange(min(beat * random.choice([1, 1, 2, 2, 4, 8]), PIECE - start))
        hertz = 55 * 2 ** (octave + (key + random.choice(SCALE)) / 12)
        cycle = np.fft.irfft(np.append(0, partials[: int(7000 / hertz)]), 1024)
        bend = vibrato * np.sin(ticks / 450) + glide * random.normal() * np.sin(ticks / len(ticks) * 3)
        phase = (np.cumsum(hertz * 2**bend) * 1024 / SAMPLE_RATE).astype(int) % 1024
        shape = np.minimum(ticks / attack, 1) * np.exp(-ticks / decay) * np.minimum(ticks[::-1] / 200, 1)
        sound[start : start + len(ticks)] = cycle[phase] * shape * random.choice([0, 0.5, 1, 1])
        start += len(ticks)
    return sound
