"""Read speech with fillers and repeats spliced in, in the speaker's own voice and at known times."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from cases import RATE, Samples
from recordings import TimedWord

EVERY = 6  # words from one splice to the next
FADE = 160  # samples


class SplicedWord(TimedWord):
    kind: str  # word, filler or repeat


def _part(samples: Samples, span: Any) -> Samples:
    return samples[round(span["start"] * RATE) : round(span["end"] * RATE)]


def _faded(samples: Samples, length: int = FADE) -> Samples:
    places = np.arange(len(samples))
    return (samples * np.minimum(np.minimum(places, places[::-1]) / length, 1)).astype(np.float32)


def _periodicity(sound: Samples) -> tuple[float, int]:
    """Return how periodic a sound is, and its period in samples."""
    likeness = np.correlate(sound, sound, "full")[len(sound) - 1 :]
    period = 45 + int(likeness[45:220].argmax())
    return float(likeness[period] / likeness[0]), period


def _held(sounds: Sequence[tuple[Samples, float]], random: np.random.Generator) -> Samples:
    """Hold each sound for its seconds, by laying its own periods end to end at a sinking pitch."""
    period = _periodicity(sounds[0][0])[1]
    total = round(sum(seconds for _, seconds in sounds) * RATE)
    held, place, stop = np.zeros(total + 4 * period, np.float32), 0, 0
    for sound, seconds in sounds:
        first, stop, reach = stop, stop + round(seconds * RATE), min(period, len(sound) // 5)
        while place < min(stop, total):
            near = int(len(sound) * (0.3 + 0.25 * (place - first) / (stop - first)))
            peak = near + int(sound[near : near + reach].argmax())
            grain = sound[peak - reach : peak + reach] * np.hanning(2 * reach)
            held[place : place + 2 * reach] += grain * random.normal(1, 0.05) * (0.8 - 0.3 * place / total)
            place += round(period * (1.05 + 0.1 * place / total) * random.normal(1, 0.008))
    return _faded(held[:total], 2 * FADE)


def _nearest(samples: Samples, phones: Sequence[Any], labels: str, time: float) -> Samples:
    """Return the most periodic of the long phones with these labels that are nearest to a time."""
    long = [p for p in phones if p["phone"] in labels.split() and p["end"] - p["start"] > 0.07]
    near = sorted(long, key=lambda phone: abs(phone["start"] - time))[:3]
    return max((_part(samples, phone) for phone in near), key=_periodicity)


def spliced(
    samples: Samples, words: Sequence[TimedWord], phones: Sequence[Any], seed: int
) -> tuple[Samples, list[SplicedWord]]:
    """Return the new sound and its words. `phones` only tell where to borrow a vowel and a hum."""
    random, pieces, timed = np.random.default_rng(seed), list[Samples](), list[SplicedWord]()
    done, offset = 0, 0.0
    for index, word in enumerate(words):
        if index % EVERY == EVERY // 2:
            if random.random() < 2 / 3:
                sounds = [(_nearest(samples, phones, "ʌ ə", word["start"]), random.uniform(0.2, 0.45))]
                if random.random() < 0.5:
                    sounds.append((_nearest(samples, phones, "m", word["start"]), random.uniform(0.12, 0.3)))
                sound, kind = _held(sounds, random), "filler"
                added = [TimedWord(word="um" if sounds[1:] else "uh", start=0.0, end=len(sound) / RATE)]
            else:
                again, kind = words[index : index + int(random.integers(1, 4))], "repeat"
                sound = _faded(_part(samples, {"start": word["start"], "end": again[-1]["end"]}))
                added = [_later(each, -word["start"]) for each in again]
            before, after = random.uniform(0.05, 0.3, 2) * (random.random(2) < 0.6)
            timed += ({**_later(each, word["start"] + offset + before), "kind": kind} for each in added)
            gaps = [random.normal(0, 3e-4, round(gap * RATE)).astype(np.float32) for gap in (before, after)]
            cut = round(word["start"] * RATE)
            pieces += _faded(samples[done:cut], FADE // 4), gaps[0], sound, gaps[1]
            done, offset = cut, offset + sum(map(len, pieces[-3:])) / RATE
        timed.append({**_later(word, offset), "kind": "word"})
    return np.concatenate([*pieces, samples[done:]]), timed


def _later(word: TimedWord, seconds: float) -> TimedWord:
    return TimedWord(word=word["word"], start=word["start"] + seconds, end=word["end"] + seconds)
