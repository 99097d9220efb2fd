"""Songs whose word times are known, on which the constants for lyrics are chosen.

Read speech is made to sing by the WORLD vocoder, in verses and choruses, and Turkish singers get a band. The
speech's own times come from wordclock, on the clean recording, where it errs by about 15 ms.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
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
# A digit is a line, and _ an interlude. The letters are what aligners stumble over: o is a wordless line,
# e an echo of the last word, r a short phrase four times, and u a line that nobody sings. The lyrics lack
# a, which is an ad lib, t, which is their first words spoken, and s, which is somebody else's speech.
PLAIN, TRICKY = "0123 45 _ 6789 45 _ 45 45", "o 0123e 45 _ r _ 6789 o 45e _ o _ 45 r 8 t"
LOOSE = "s_0123 45 a_ 6u7 45 o_ 45 45_s"
Line = tuple[Samples, list[TimedWord]]


def sung_speech(
    folder: str, pattern: str, music: str, decibels: float, pace: float, form: str, data: Path
) -> Passage:
    """`decibels` is the voice's level over the band's, and `pace` the usual seconds of a vowel."""
    random, lines = np.random.default_rng(0), []
    for recording in load_set(data / folder, pattern):
        samples = read_samples(recording.path)
        result = load_model("base").align(samples, recording.text, language=recording.language, phones=True)
        words = [word for word in timed_words(result) if "phones" in word]
        lines += [(samples, words[first : first + 7]) for first in range(0, len(words) - 4, 7)]
        if len(lines) >= 10:
            break
    sing = partial(_sung, key=random.uniform(110, 280), pace=pace, random=random)
    parts: list[Line | str] = []
    for before, sign in pairwise(" " + form):
        if sign.isdigit():
            parts.append(sing(*lines[int(sign)]))
        elif sign == "o":
            parts.append(_in_a_row([sing(*_vowel(lines)) for _ in range(random.integers(2, 5))], 0.0))
        elif sign == "e":
            samples, words = lines[int(before)]
            parts.append(_in_a_row([sing(samples, words[-1:], last_note=(0.2, 0.4))] * 3, 0.2, 0.7))
        elif sign == "r":
            samples, words = lines[4]
            parts.append(_in_a_row([sing(samples, words[-2:]) for _ in range(4)], random.uniform(0.3, 2)))
        elif sign == "t":
            parts += "_", (lines[0][0][: 6 * RATE], [])
        elif sign == "a":
            parts.append((sing(*lines[8])[0], []))
        elif sign == "s":
            talk = read_samples(load_set(data / "hard", "533*")[0].path)
            parts.append((talk[len(parts) * RATE :][: 6 * RATE], []))
        elif sign == "u":
            parts.append("".join(word["word"] for word in lines[9][1]).lower())
        else:
            parts.append(sign)
    return _with_band(parts, data, music, decibels, recording.language, random)


def accompanied(singer: str, music: str, decibels: float, data: Path) -> Passage:
    """The acoustic model has trained on these singers, so they are easier than others."""
    sections = load_set(data / "singing/a-cappella", f"{singer}*")[:10]
    parts = [(read_samples(section.path), section.words) for section in sections]
    return _with_band([*parts[:5], "_", *parts[5:]], data, music, decibels, "tr", np.random.default_rng(0))


MADE_SONGS = {
    "made-en-1": partial(sung_speech, "hard", "1998*", "jazz", -2, 0.2, PLAIN),
    "made-en-2": partial(sung_speech, "hard", "2033*", "drum_bass", -4, 0.12, PLAIN),
    "made-en-3": partial(sung_speech, "hard", "3080*", "classical", 0, 0.3, PLAIN),
    "made-es": partial(sung_speech, "languages/es", "asterisk_conf*", "drum_bass", -3, 0.25, PLAIN),
    "made-fr": partial(sung_speech, "languages/fr", "asterisk_demo*", "jazz", -3, 0.15, PLAIN),
    "made-ru": partial(sung_speech, "languages/ru", "asterisk_demo*", "classical", -2, 0.2, PLAIN),
    "made-tr-1": partial(accompanied, "guelen", "jazz", -1),
    "made-tr-2": partial(accompanied, "goekhan", "drum_bass", -3),
    "tricky-en-1": partial(sung_speech, "hard", "1998*", "drum_bass", -3, 0.15, TRICKY),
    "tricky-en-2": partial(sung_speech, "hard", "2033*", "classical", 0, 0.2, TRICKY),
    "tricky-en-3": partial(sung_speech, "hard", "3080*", "jazz", -4, 0.1, TRICKY),
    "tricky-es": partial(sung_speech, "languages/es", "asterisk_conf*", "jazz", -4, 0.15, TRICKY),
    "tricky-fr": partial(sung_speech, "languages/fr", "asterisk_demo*", "classical", -1, 0.12, TRICKY),
    "tricky-ru": partial(sung_speech, "languages/ru", "asterisk_demo*", "drum_bass", -4, 0.18, TRICKY),
    "loose-en-1": partial(sung_speech, "talks", "*_a.*", "drum_bass", -6, 0.06, LOOSE),
    "loose-en-2": partial(sung_speech, "talks", "*_b.*", "classical", -3, 0.1, LOOSE),
    "loose-en-3": partial(sung_speech, "hard", "3331*", "jazz", -5, 0.08, LOOSE),
    "loose-en-4": partial(sung_speech, "hard", "2609*", "drum_bass", -3, 0.15, LOOSE),
    "loose-es": partial(sung_speech, "languages/es", "asterisk_conf*", "classical", -3, 0.08, LOOSE),
    "loose-fr": partial(sung_speech, "languages/fr", "asterisk_demo*", "drum_bass", -6, 0.1, LOOSE),
}


def _vowel(lines: Sequence[Line]) -> tuple[Samples, list[Any]]:
    """Return the longest o or u of the lines as a word of its own."""
    phones = [(samples, phone) for samples, words in lines for word in words for phone in word["phones"]]
    samples, phone = max(
        phones, key=lambda p: (p[1]["phone"] in ("o", "u", "ɔ"), p[1]["end"] - p[1]["start"])
    )
    return samples, [{**phone, "word": "ooh", "phones": [phone]}]


def _in_a_row(lines: Sequence[Line], pause: float, fading: float = 1.0) -> Line:
    pieces: list[Samples] = []
    words: list[TimedWord] = []
    for index, (voice, own) in enumerate(lines):
        words += _later(own, sum(map(len, pieces)) / RATE)
        pieces += voice * fading**index, np.zeros(round(pause * RATE))
    return np.concatenate(pieces), words


def _later(words: Sequence[TimedWord], seconds: float) -> list[TimedWord]:
    return [TimedWord(word=w["word"], start=w["start"] + seconds, end=w["end"] + seconds) for w in words]


def _sung(
    samples: Samples, words: Sequence[Any], key: float, pace: float, random: Any, last_note: Any = (0.4, 2.2)
) -> Line:
    """Hold each vowel on a note, and the last one for long."""
    import pyworld

    origin, phones = words[0]["start"], [phone for word in words for phone in word["phones"]]
    sound = samples[round(origin * RATE) : round(words[-1]["end"] * RATE)].astype(float)
    pitch, envelope, noise = pyworld.wav2world(sound, RATE)
    is_vowel = np.array([phone["phone"] in VOWELS for phone in phones])
    spoken = np.array([(phone["start"], phone["end"]) for phone in phones]).ravel() - origin
    lengths = np.diff(spoken)  # of each phone, and of the pause after it
    held = pace * random.choice([0.5, 1, 1, 2, 3], len(phones))
    held[np.flatnonzero(is_vowel)[-1]] = random.uniform(*last_note)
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
        TimedWord(word=w["word"].strip().lower(), start=a, end=b)
        for w, (a, b) in zip(words, edges, strict=True)
    ]


def _with_band(
    parts: Sequence[Line | str], data: Path, music: str, decibels: float, language: Any, random: Any
) -> Passage:
    """A part is a sung line, a pause, or text that is not sung."""
    pieces, words, texts = [np.zeros(8 * RATE)], [], []
    for part in parts:
        offset = sum(map(len, pieces)) / RATE
        if isinstance(part, str):
            pieces.append(np.zeros(RATE * (12 if part == "_" else 1)))
            texts += part.strip("_").split()
            continue
        voice, own = part
        words += _later(own, offset)
        texts += (word["word"] for word in own)
        pieces += voice / voice.std() * random.uniform(0.7, 1.3), np.zeros(random.integers(RATE // 8, RATE))
    voice = np.concatenate([*pieces, np.zeros(6 * RATE)])
    hall = random.normal(size=RATE) * np.exp(-np.arange(RATE) / (0.18 * RATE))
    voice += 0.35 * fftconvolve(voice, hall / np.linalg.norm(hall))[: len(voice)]
    [source] = load_set(data / "non-speech", f"music_{music}.*")
    band = np.resize(read_samples(source.path), len(voice))
    mix = voice + band / band.std() * 10 ** (-decibels / 20)
    return Passage((mix * 0.8 / np.abs(mix).max()).astype(np.float32), [(" ".join(texts), words)], language)
