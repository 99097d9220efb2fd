"""Windows whose content is known: joined utterances, scraps and cut-offs of them, and mere noise."""

import json
import zlib
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy.signal import butter, fftconvolve, lfilter

from training.backgrounds import backgrounds
from training.recordings import read_sound, stretch
from wordclock.backends.base import Floats
from wordclock.transcript import SAMPLE_RATE, Word

# Held out, as is one speaker in five.
TEST_LANGUAGES = {"ar", "de", "fa", "hu", "ja", "pl", "th", "tr"}
TEST_NOISES = "dog_howl music_drum_bass music_jazz noise_coffee-shop"
LONGEST = 28 * SAMPLE_RATE


@dataclass(frozen=True)
class Utterance:
    samples: Floats
    text: str
    language: str
    group: str  # its language, or "song"
    is_test: bool


@dataclass(frozen=True)
class Scene:
    kind: str
    samples: Floats
    language: str
    text: str = ""  # all that is said
    spans: list[tuple[float, float]] = field(default_factory=list)  # outside these, nothing is said
    unsaid: str = ""  # what the speaker was about to say when the sound was cut


def load_utterances(data: Path) -> list[Utterance]:
    def utterance(path: Path) -> Utterance:
        labels = json.loads(path.with_suffix(".json").read_text("utf-8"))
        text, language = labels["text"], labels["language"]
        group = "song" if "singing" in path.parts else language
        is_test = group in TEST_LANGUAGES or zlib.crc32(str(labels["speaker"]).encode()) % 5 == 0
        if group == "song":  # there are few singers
            is_test = zlib.crc32(path.name.encode()) % 5 == 0
        return Utterance(
            read_sound(path), text.capitalize() + "." if text.isupper() else text, language, group, is_test
        )

    folders = "many-speakers/*", "common-voice/*/*", "singing/a-cappella/*"
    paths = [path for folder in folders for path in sorted(data.glob(folder)) if path.suffix != ".json"]
    with ThreadPoolExecutor() as pool:
        return [each for each in pool.map(utterance, paths) if len(each.samples) < LONGEST - 3 * SAMPLE_RATE]


class SceneMaker:
    def __init__(self, data: Path, utterances: list[Utterance], is_test: bool, seed: int) -> None:
        self.random, self.groups = np.random.default_rng([seed, is_test]), defaultdict(list)
        for utterance in utterances:
            if utterance.is_test == is_test:
                self.groups[utterance.group].append(utterance)
        if is_test:
            self.noises = [read_sound(data / "non-speech" / f"{name}.ogg") for name in TEST_NOISES.split()]
        else:
            crowd = np.concatenate([each.samples for each in self.groups["en"][:40]])
            self.noises = [*backgrounds(data, crowd, self.random, 24), *(self._cries() for _ in range(24))]
        self.is_test = is_test

    def pick(self, items: list) -> object:
        return items[self.random.integers(len(items))]

    def speech(self) -> Scene:
        random, others = self.random, [group for group in self.groups if group not in ("en", "song")]
        group = random.choice(["en", self.pick(others), "song"], p=[0.42, 0.5, 0.08])
        parts, spans, texts, tempo = (
            [],
            [],
            [],
            2 ** random.uniform(-0.15, 0.35) if random.random() < 0.4 else 1,
        )
        for utterance in (self.pick(self.groups[group]) for _ in range(random.choice([1, 1, 2, 4]))):
            pause, sound = np.zeros(self._pause()), _resampled(utterance.samples, tempo)
            start = sum(map(len, parts)) + len(pause)
            if start + len(sound) < LONGEST or not parts:
                parts += [pause, sound * 0.05 * 2 ** random.uniform(-0.7, 0.7) / sound.std()]
                spans.append((start / SAMPLE_RATE, (start + len(sound)) / SAMPLE_RATE))
                texts.append(utterance.text)
        samples = self._spoiled(np.concatenate([*parts, np.zeros(self._pause())])[: 30 * SAMPLE_RATE])
        return Scene(
            "song" if group == "song" else "speech", samples, utterance.language, " ".join(texts), spans
        )

    def no_speech(self) -> Scene:
        if self.random.random() < 0.25:
            return Scene("no speech", self._in_quiet(self._burst())[0], "en")
        length = int(2 ** self.random.uniform(0, 4.9) * SAMPLE_RATE)
        if not self.is_test and self.random.random() < 0.65:  # sounds like a voice are the hard ones
            cries = self._cries() if self.random.random() < 0.5 else self._calls()
            return Scene(
                "no speech", self._spoiled(np.resize(cries, length) * 0.05 / cries.std(), alone=True), "en"
            )
        return Scene(
            "no speech",
            (0.1 * 2 ** self.random.uniform(-3, 1) * self._noise(length)).astype(np.float32),
            "en",
        )

    def scrap(self, scene: Scene, words: list[Word]) -> Scene:
        """Cut a few of a scene's words out of it, and set them in quiet."""
        first = self.random.integers(len(words))
        kept = words[first : first + self.random.choice([1, 1, 2, 3, 5])]
        samples, span = self._in_quiet(stretch(scene.samples, kept[0]["start"], kept[-1]["end"] + 0.02))
        return Scene("scrap", samples, scene.language, _joined(kept), [span])

    def chant(self, scene: Scene, words: list[Word]) -> Scene:
        """Repeat a few of a scene's words."""
        first = self.random.integers(len(words))
        kept = words[first : first + self.random.integers(1, 5)]
        sound = stretch(scene.samples, kept[0]["start"], kept[-1]["end"] + 0.02)
        count = min(self.random.integers(3, 16), LONGEST // (len(sound) + 12_000))
        copies = (
            np.pad(_resampled(sound, self.random.uniform(0.97, 1.03)), (0, self.random.integers(800, 9000)))
            for _ in range(count)
        )
        samples = np.concatenate([np.zeros(1600), *copies])
        samples = (samples + self.random.normal(0, sound.std() * 0.01, len(samples))).astype(np.float32)
        return Scene("chant", samples, scene.language, " ".join([_joined(kept)] * count), [(0, 30)])

    def cut_off(self, scene: Scene, words: list[Word]) -> Scene:
        """End a scene in mid-sentence."""
        count = self.random.integers(1, len(words))
        end = words[count - 1]["end"] + self.random.uniform(0, 0.05)
        samples = np.pad(
            stretch(scene.samples, 0, end), (0, self._pause() * (self.random.random() < 0.3) + 400)
        )
        unsaid = _joined(words[count : count + self.random.choice([1, 1, 1, 2, 2, 3, 6, 11])])
        return replace(
            scene,
            kind="cut off",
            samples=samples,
            text=_joined(words[:count]),
            spans=[(0, end)],
            unsaid=unsaid,
        )

    def other_text(self, scene: Scene) -> str:
        group = self.groups.get(scene.language) or self.groups["en"]
        return " ".join(
            each.text for each in (self.pick(group) for _ in range(12)) if each.text not in scene.text
        )

    def _pause(self) -> int:
        return int(self.random.choice([0, 0.3, 0.3, 1, 4]) * self.random.random() * SAMPLE_RATE)

    def _in_quiet(self, sound: Floats) -> tuple[Floats, tuple[float, float]]:
        """Return a sound with faint noise before and after it, and its span."""
        before = self._pause() + 1600
        samples = np.pad(sound, (before, self._pause() + 1600))
        noise = self.random.normal(0, sound.std() * 10 ** self.random.uniform(-3, -1.2), len(samples))
        return (samples + noise).astype(np.float32), (
            before / SAMPLE_RATE,
            (before + len(sound)) / SAMPLE_RATE,
        )

    def _burst(self) -> Floats:
        """Make a noise as short as a word, which swells and fades, or strikes and dies away."""
        time = np.linspace(0, 1, int(self.random.uniform(0.15, 1) * SAMPLE_RATE))
        envelope = self.pick([np.sin(np.pi * time).clip(0) ** 0.5, np.exp(-5 * time)])
        sound = max((self._noise(len(time)) for _ in range(3)), key=np.std) * envelope
        return sound * 0.05 / (sound.std() + 1e-9)

    def _noise(self, length: int) -> Floats:
        noise = _resampled(self.pick(self.noises), 2 ** self.random.uniform(-0.4, 0.4))
        return np.resize(np.roll(noise, self.random.integers(len(noise))), length) / noise.std()

    def _spoiled(self, sound: Floats, alone: bool = False) -> Floats:
        """Add a room, a second voice, a background or a telephone's band, or leave it clean."""
        random = self.random
        if random.random() < 0.25:
            echo = random.normal(size=8000) * np.exp(-np.arange(8000) / random.uniform(200, 1400))
            echo *= random.uniform(0.3, 1.5) / np.linalg.norm(echo)
            sound = sound + fftconvolve(sound, echo)[: len(sound)]
        if random.random() < 0.1 and not alone:
            voice = np.resize(self.pick(self.groups["en"]).samples, len(sound)) * (sound != 0)
            sound = sound + voice * 0.05 * 10 ** (-random.uniform(6, 20) / 20) / voice.std()
        if random.random() < 0.45:
            sound = sound + self._noise(len(sound)) * 0.05 * 10 ** (-random.uniform(-3, 25) / 20)
        if random.random() < 0.15:
            sound = lfilter(*butter(4, [300, 3400], "band", fs=SAMPLE_RATE), sound)
        return (sound + random.normal(0, 10 ** random.uniform(-5, -3), len(sound))).astype(np.float32)

    def _calls(self) -> Floats:
        """Make an animal's calls of a singer's notes, played far too high or too low."""
        random, parts = self.random, []
        song = _resampled(
            self.pick(self.groups["song"]).samples,
            2 ** random.choice([random.uniform(0.6, 1.5), random.uniform(-1.5, -0.7)], p=[0.75, 0.25]),
        )
        seconds = 2 ** random.uniform(-2.5, 1.5)
        while sum(map(len, parts)) < 10 * SAMPLE_RATE:
            note = np.roll(song, random.integers(len(song)))[
                : int(seconds * random.uniform(0.6, 1.5) * SAMPLE_RATE)
            ]
            note = note[:: random.choice([1, -1])] * np.sin(np.linspace(0, np.pi, len(note))).clip(0) ** 0.5
            parts += [note, np.zeros(self._pause() + 800)]
        return np.concatenate(parts)

    def _cries(self) -> Floats:
        """Synthesise howls, barks and mews: a gliding pitch through a few resonances."""
        random, parts = self.random, []
        pitch, seconds, formants = (
            2 ** random.uniform(7, 9.8),
            2 ** random.uniform(-2.5, 1.7),
            np.array([600, 1100, 2400]) * 2 ** random.uniform(-0.8, 0.5, 3),
        )
        while sum(map(len, parts)) < 10 * SAMPLE_RATE:
            time = np.linspace(0, 1, int(seconds * random.uniform(0.6, 1.5) * SAMPLE_RATE))
            bend = np.interp(time, np.linspace(0, 1, 5), random.normal(0, 0.2, 5)) + 0.3 * np.sin(
                np.pi * time
            )
            phase = (
                2 * np.pi * np.cumsum(pitch * 2 ** (bend + random.normal(0, 0.03, len(time)))) / SAMPLE_RATE
            )
            source = sum(np.sin(k * phase) / k for k in range(1, int(4000 / pitch) + 1))
            source = source + random.normal(0, 0.3 * random.random(), len(time))
            cry = sum(
                lfilter(*butter(1, [f * 0.85, f * 1.15], "band", fs=SAMPLE_RATE), source) * random.random()
                for f in formants
            )
            parts += [
                cry * np.sin(np.pi * time).clip(0) ** random.uniform(0.3, 1),
                np.zeros(self._pause() + 800),
            ]
        sound = np.concatenate(parts)
        return sound + random.normal(0, sound.std() * 10 ** random.uniform(-3, -1), len(sound))


def _resampled(sound: Floats, tempo: float) -> Floats:
    return (
        sound if tempo == 1 else np.interp(np.arange(0, len(sound) - 1, tempo), np.arange(len(sound)), sound)
    )


def _joined(words: list[Word]) -> str:
    return "".join(word["word"] for word in words).strip()
