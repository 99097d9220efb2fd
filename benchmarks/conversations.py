"""Conversations whose speakers are known: real ones, and ones simulated from read speech."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cases import RATE, Samples, read_samples, write_wav
from recordings import load_set
from scipy.signal import oaconvolve

import wordclock
from wordclock.storage import replacing

LEAST_SPEECH = 60  # seconds that a reader must have
PAUSE = 0.25  # seconds of silence that end a turn, as in VoxConverse's labels
NOISES = "noise_pink-noise", "noise_wind", "noise_train", "noise_storm", "noise_fireplace", "music_jazz"

load_model = cache(wordclock.load_model)


class Said(NamedTuple):
    """A turn, or with its text a word."""

    start: float
    end: float
    speaker: str
    text: str = ""


@dataclass(frozen=True)
class Conversation:
    path: Path  # 16 kHz mono WAV, which is all that senko reads
    turns: list[Said]
    words: list[Said]  # empty where only the turns are known


class Reader(NamedTuple):
    samples: Samples
    words: list[Said]


def kept(path: Path, find: Callable[[], Any]) -> Any:
    """Return what `find` gives, which is saved as JSON the first time."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            scratch.write_text(json.dumps(find()))
    return json.loads(path.read_text())


def real_conversations(data: Path, work: Path) -> list[Conversation]:
    found = []
    for path in sorted((data / "conversations").iterdir()):
        if path.suffix != ".rttm":
            lines = map(str.split, path.with_suffix(".rttm").read_text(encoding="utf-8").splitlines())
            turns = [Said(float(line[3]), float(line[3]) + float(line[4]), line[7]) for line in lines]
            found.append(Conversation(as_wav(path, work), turns, []))
    return found


def meetings(data: Path, work: Path) -> list[Conversation]:
    """Load the meetings, whose words have speakers but whose times are too coarse for turns."""
    return [
        Conversation(
            as_wav(each.path, work),
            [],
            [Said(w["start"], w["end"], w["speaker"], w["word"]) for w in each.words],
        )
        for each in load_set(data / "meetings")
    ]


def as_wav(path: Path, work: Path) -> Path:
    if not (wav := wav_path(path.stem, work)).exists():
        write_wav(wav, read_samples(path))
    return wav


def wav_path(name: str, work: Path) -> Path:
    (work / "conversations").mkdir(parents=True, exist_ok=True)
    return work / "conversations" / f"{name}.wav"


def one_reader(data: Path, work: Path, minutes: int) -> Conversation:
    """Repeat two chapters by one reader, which were recorded on different days."""
    if not (path := wav_path(f"reader-{minutes}", work)).exists():
        chapters = np.concatenate([read_samples(each.path) for each in load_set(data / "chapters", "19-*")])
        write_wav(path, np.resize(chapters, minutes * 60 * RATE))
    return Conversation(path, [], [])


def simulated(data: Path, work: Path, speakers: int, minutes: float, seed: int) -> Conversation:
    """Even seeds draw on one half of the readers, for tuning, and odd seeds on the other."""
    path = wav_path(f"simulated-{speakers}-{minutes:g}-{seed}", work)

    def build() -> list[Said]:
        random = np.random.default_rng([seed, speakers])
        names = random.choice(reader_names(data)[seed % 2 :: 2], speakers, replace=False)
        tracks, words = talk([load_reader(data, work, name) for name in names], minutes * 60, random)
        write_wav(path, recorded(tracks, data, random))
        return words

    words = [Said(*word) for word in kept(path.with_suffix(".json"), build)]
    return Conversation(path, turns_from(words), words)


def reader_names(data: Path) -> list[str]:
    seconds = defaultdict[str, float](float)
    for each in load_set(data / "many-speakers"):
        seconds[str(each.speaker)] += each.duration
    return sorted(name for name in seconds if seconds[name] >= LEAST_SPEECH and name.isdigit())


def load_reader(data: Path, work: Path, name: str) -> Reader:
    """Join a reader's sentences. Their word times are model-labelled, by wordclock's aligner."""
    sentences = load_set(data / "many-speakers", f"{name}-*")
    parts = [read_samples(each.path) for each in sentences]
    samples = np.concatenate([part * 0.05 / part.std() for part in parts])

    def align() -> list[Said]:
        text = " ".join(each.text.lower() for each in sentences)
        result = load_model("tiny").align(samples, text, language="en")
        words = (word for segment in result["segments"] for word in segment["words"])
        return [Said(w["start"], w["end"], name, w["word"].strip()) for w in words if w["end"] > w["start"]]

    return Reader(samples, [Said(*word) for word in kept(work / "readers" / f"{name}.json", align)])


def talk(
    readers: list[Reader], seconds: float, random: np.random.Generator
) -> tuple[list[Samples], list[Said]]:
    """Let the readers take turns, some more often than others. Return each one's track, and the words.

    One turn in seven is a reply of a few words, one in five begins before the last has ended, and one long
    turn in four has another's word said over it.
    """
    tracks = [np.zeros(round(seconds * RATE), np.float32) for _ in readers]
    shares, words = 1 / np.arange(2, len(readers) + 2), []
    free, clock, speaker = np.zeros(len(readers)), 1.0, 0

    def other() -> int:
        weights = shares * (np.arange(len(readers)) != speaker)
        return random.choice(len(readers), p=weights / weights.sum())

    def say(who: int, start: float, length: float) -> float:
        start = max(start, free[who])
        sound, said = phrase(readers[who], length, random)
        place = tracks[who][round(start * RATE) :][: len(sound)]
        if len(place) == len(sound):
            place += sound * 10 ** (random.uniform(-2, 2) / 20)
            words.extend(word._replace(start=word.start + start, end=word.end + start) for word in said)
        free[who] = start + len(sound) / RATE
        return free[who]

    while clock < seconds:
        speaker = other()
        length = random.uniform(0.3, 1) if random.random() < 1 / 7 else min(random.lognormal(1.6, 0.8), 40)
        end = say(speaker, clock, length)
        if end - clock > 5 and random.random() < 1 / 4:
            say(other(), random.uniform(clock + 1, end - 2), 0.3)
        overlap = random.uniform(0, min(1, (end - clock) / 2))
        clock = end - overlap if random.random() < 1 / 5 else end + random.exponential(0.4)
    return tracks, sorted(words)


def phrase(reader: Reader, seconds: float, random: np.random.Generator) -> tuple[Samples, list[Said]]:
    """Cut out about that much speech, from a pause to a pause unless it is very short."""
    words = reader.words
    pauses = [at for at in range(1, len(words)) if words[at].start - words[at - 1].end >= 0.1]
    first = random.choice([0, *(at for at in pauses if words[at].start + seconds < words[-1].end)])
    stops = [at for at in (pauses if seconds > 1 else range(len(words))) if at > first] + [len(words)]
    stop = min(stops, key=lambda at: abs(words[at - 1].end - words[first].start - seconds))
    start, end = max(words[first].start - 0.03, 0), words[stop - 1].end + 0.04
    sound = reader.samples[round(start * RATE) : round(end * RATE)]
    fade = np.minimum(np.arange(len(sound)) / (0.02 * RATE), 1)
    said = [word._replace(start=word.start - start, end=word.end - start) for word in words[first:stop]]
    return sound * fade * fade[::-1], said


def recorded(tracks: list[Samples], data: Path, random: np.random.Generator) -> Samples:
    """Seat the speakers in one room, at different distances from the microphone, with noise behind them."""
    seconds = random.uniform(0.2, 0.6)  # for the echo to fall by 60 dB
    decay = 10 ** (-3 * np.arange(round(seconds * RATE)) / (seconds * RATE))
    mix = np.zeros_like(tracks[0])
    for track in tracks:
        echo = random.standard_normal(len(decay)) * decay
        echo *= 10 ** (-random.uniform(4, 15) / 20) / np.linalg.norm(echo)
        echo[0] = 1
        mix += oaconvolve(track, np.float32(echo * 10 ** (random.uniform(-4, 4) / 20)))[: len(mix)]
    noise = np.resize(read_samples(data / "non-speech" / f"{random.choice(NOISES)}.ogg"), len(mix))
    return mix + noise * np.float32(mix.std() / noise.std() * 10 ** (-random.uniform(15, 25) / 20))


def turns_from(words: list[Said]) -> list[Said]:
    turns: list[Said] = []
    for word in sorted(words, key=lambda word: (word.speaker, word.start)):
        if turns and turns[-1].speaker == word.speaker and word.start - turns[-1].end < PAUSE:
            turns[-1] = turns[-1]._replace(end=word.end)
        else:
            turns.append(word._replace(text=""))
    return sorted(turns)
