"""Songs whose word times are known, on which the constants for lyrics are chosen.

Read speech is made to sing by the WORLD vocoder, in verses and choruses, and Turkish singers get a band. The
speech's own times come from wordclock, on the clean recording, where it errs by about 15 ms.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from cases import RATE, Passage, Samples, read_samples
from recordings import TimedWord, load_set
from scipy.ndimage import uniform_filter1d
from scipy.signal import fftconvolve
from scoring import timed_words

from wordclock import load_model
from wordclock.timing.forced.phones import VOWELS

STEP = 0.005  # seconds: the vocoder's frame
FORM = "0123 45 _ 6789 45 _ 45 45"  # the lines of a song, in order; _ is an interlude
Line = tuple[Samples, list[TimedWord]]


def sung_speech(folder: str, pattern: str, music: str, decibels: float, pace: float, data: Path) -> Passage:
    """`decibels` is the voice's level over the band's, and `pace` the usual seconds of a vowel."""
    random, lines = np.random.default_rng(0), []
    for recording in load_set(data / folder, pattern):
        samples = read_samples(recording.path)
        result = load_model("base").align(samples, recording.text, language=recording.language, phones=True)
        words = [word for word in timed_words(result) if "phones" in word]
        lines += [(samples, words[first : first + 7]) for first in range(0, len(words) - 4, 7)]
        if len(lines) >= 10:
            break
    key = random.uniform(110, 280)
    parts = [_sung(*lines[int(sign)], key, pace, random) if sign.isdigit() else sign for sign in FORM]
    return _with_band(parts, data, music, decibels, recording.language, random)


def accompanied(singer: str, music: str, decibels: float, data: Path) -> Passage:
    """The acoustic model has trained on these singers, so they are easier than others."""
    sections = load_set(data / "singing/a-cappella", f"{singer}*")[:10]
    parts = [(read_samples(section.path), section.words) for section in sections]
    return _with_band([*parts[:5], "_", *parts[5:]], data, music, decibels, "tr", np.random.default_rng(0))


MADE_SONGS = {
    "made-en-1": partial(sung_speech, "hard", "1998*", "jazz", -2, 0.2),
    "made-en-2": partial(sung_speech, "hard", "2033*", "drum_bass", -4, 0.12),
    "made-en-3": partial(sung_speech, "hard", "3080*", "classical", 0, 0.3),
    "made-es": partial(sung_speech, "languages/es", "asterisk_conf*", "drum_bass", -3, 0.25),
    "made-fr": partial(sung_speech, "languages/fr", "asterisk_demo*", "jazz", -3, 0.15),
    "made-ru": partial(sung_speech, "languages/ru", "asterisk_demo*", "classical", -2, 0.2),
    "made-tr-1": partial(accompanied, "guelen", "jazz", -1),
    "made-tr-2": partial(accompanied, "goekhan", "drum_bass", -3),
}


def _sung(samples: Samples, words: Sequence[Any], key: float, pace: float, random: Any) -> Line:
    """Hold each vowel on a note, and the last one for long."""
    import pyworld

    origin, phones = words[0]["start"], [phone for word in words for phone in word["phones"]]
    sound = samples[round(origin * RATE) : round(words[-1]["end"] * RATE)].astype(float)
    pitch, envelope, noise = pyworld.wav2world(sound, RATE)
    is_vowel = np.array([phone["phone"] in VOWELS for phone in phones])
    spoken = np.array([(phone["start"], phone["end"]) for phone in phones]).ravel() - origin
    lengths = np.diff(spoken)  # of each phone, and of the pause after it
    held = pace * random.choice([0.5, 1, 1, 2, 3], len(phones))
    held[np.flatnonzero(is_vowel)[-1]] = random.uniform(0.4, 2.2)
    lengths[::2] = np.where(is_vowel, held, lengths[::2] * 1.3)
    sung = np.append(0, np.cumsum(lengths))
    times = np.arange(0, sung[-1], STEP)
    frames = np.minimum(np.interp(times, sung, spoken) / STEP, len(pitch) - 1).round().astype(int)
    phone = (np.searchsorted(sung, times, "right") - 1) // 2
    notes = uniform_filter1d(
        random.choice([0.0, 2, 4, 5, 7, 9], len(phones) + 1)[is_vowel.cumsum()][phone], 12
    )
    melody = key * 2 ** ((notes + 0.3 * np.sin(35 * times)) / 12) * ((pitch[frames] > 0) | is_vowel[phone])
    power = envelope[frames].sum(axis=1, keepdims=True)
    evened = envelope[frames] * (power / power.mean() + 0.05) ** -0.6
    voice = pyworld.synthesize(melody, evened, np.minimum(noise[frames], 1 - is_vowel[phone, None] / 2), RATE)
    edges = np.interp([(word["start"] - origin, word["end"] - origin) for word in words], spoken, sung)
    return voice, [
        TimedWord(word=w["word"].strip(), start=a, end=b) for w, (a, b) in zip(words, edges, strict=True)
    ]


def _with_band(
    parts: Sequence[Line | str], data: Path, music: str, decibels: float, language: Any, random: Any
) -> Passage:
    pieces, words = [np.zeros(8 * RATE)], []
    for part in parts:
        offset = sum(map(len, pieces)) / RATE
        if isinstance(part, str):
            pieces.append(np.zeros(RATE * (12 if part == "_" else 1)))
            continue
        voice, own = part
        words += (TimedWord(word=w["word"], start=w["start"] + offset, end=w["end"] + offset) for w in own)
        pieces += voice / voice.std() * random.uniform(0.7, 1.3), np.zeros(random.integers(RATE // 8, RATE))
    voice = np.concatenate([*pieces, np.zeros(6 * RATE)])
    hall = random.normal(size=RATE) * np.exp(-np.arange(RATE) / (0.18 * RATE))
    voice += 0.35 * fftconvolve(voice, hall / np.linalg.norm(hall))[: len(voice)]
    [source] = load_set(data / "non-speech", f"music_{music}.*")
    band = np.resize(read_samples(source.path), len(voice))
    mix = voice + band / band.std() * 10 ** (-decibels / 20)
    text = " ".join(word["word"] for word in words)
    return Passage((mix * 0.8 / np.abs(mix).max()).astype(np.float32), [(text, words)], language)
