"""Speech that is lost and text that is invented, on recordings that are put together to provoke both."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby, product
from math import inf
from operator import itemgetter
from pathlib import Path

import numpy as np
from console import new_parser, parse, print_header, print_row
from rapidfuzz.distance import Levenshtein
from recordings import Recording, load_set
from scoring import bare, timed_words, total_errors, word_count

import wordclock
from wordclock import Transcript

RATE = 16_000
HELD_OUT_NOISES = "dog_howl", "music_drum_bass", "music_jazz", "noise_coffee-shop"
Transcribe = Callable[..., list[Transcript]]
Rows = Iterator[tuple[str, str]]


@cache
def sound(path: Path) -> np.ndarray:
    return wordclock.load_audio(path)


def at_level(samples: np.ndarray, decibels: float) -> np.ndarray:
    return samples * np.float32(10 ** (decibels / 20) / samples.std())


def in_a_room(parts: Sequence[np.ndarray], decibels: float = -75) -> np.ndarray:
    samples = np.concatenate(parts)
    return (samples + np.random.default_rng(0).normal(0, 10 ** (decibels / 20), len(samples))).astype(
        np.float32
    )


def pause(seconds: float) -> np.ndarray:
    return np.zeros(round(seconds * RATE), np.float32)


def said(recording: Recording, first: int, stop: int) -> tuple[np.ndarray, list[str]]:
    words = recording.words[first:stop]
    samples = sound(recording.path)[round(words[0]["start"] * RATE) : round(words[-1]["end"] * RATE)]
    return at_level(samples, -23), [bare(word["word"]) for word in words]


def spellings(result: Transcript) -> list[str]:
    return [bare(word["word"]) for word in timed_words(result)]


def is_lost(result: Transcript) -> bool:
    return not result["text"] and not result["warnings"]


def dialogues(data: Path) -> list[list[Recording]]:
    """Return TIMIT's speakers in pairs, each pair's sentences in turn."""
    sentences = load_set(data / "timit", "*_s[ix]*")
    speakers = [sentences[first : first + 8] for first in range(0, len(sentences), 8)]
    return [
        [s for pair in zip(a, b, strict=True) for s in pair]
        for a, b in zip(speakers[:4], speakers[4:], strict=True)
    ]


def joined(talks: Sequence[Sequence[Recording]]) -> list[Recording]:
    return [replace(talk[0], text=" ".join(sentence.text for sentence in talk)) for talk in talks]


def quiet_speaker(data: Path, transcribe: Transcribe) -> Rows:
    talks = dialogues(data)
    for lower in 0, 20, 35:
        levels = -18, -18 - lower
        sounds = [
            np.concatenate([at_level(sound(s.path), levels[n % 2]) for n, s in enumerate(t)]) for t in talks
        ]
        errors = total_errors(joined(talks), transcribe(sounds, language="en"))
        yield f"Every other sentence {lower} dB lower: word errors", f"{errors.percent:.1f}%"


def steady_noise(data: Path, transcribe: Transcribe) -> Rows:
    talks = dialogues(data)
    clean = [[at_level(sound(sentence.path), -30) for sentence in talk] for talk in talks]
    time = np.arange(90 * RATE) / RATE
    noises = {
        "a tone": np.sin(2 * np.pi * 700 * time),
        "hiss": np.random.default_rng(0).normal(size=len(time)),
    }
    for name, noise in noises.items():
        mixed = [(s + at_level(noise[: len(s)], -20)).astype(np.float32) for s in map(np.concatenate, clean)]
        results, lost = transcribe(mixed, language="en"), []
        for parts, result in zip(clean, results, strict=True):
            edges, spans = (
                np.cumsum([0, *map(len, parts)]) / RATE,
                [*timed_words(result), *result["warnings"]],
            )
            lost += [
                not any(s["start"] < b and a < s["end"] for s in spans)
                for a, b in zip(edges, edges[1:], strict=False)
            ]
        yield (
            f"Speech 10 dB below {name}: word errors",
            f"{total_errors(joined(talks), results).percent:.0f}%",
        )
        yield "Its sentences with neither words nor a warning", f"{sum(lost)} of {len(lost)}"


def repeats(data: Path, transcribe: Transcribe) -> Rows:
    random, sounds, edges = np.random.default_rng(0), [], []
    sentences = load_set(data / "timit", "*_sa2*")  # "Don't ask me to carry an oily rag like that"
    for sentence, (first, stop, count) in product(sentences, [(0, 3, 20), (4, 5, 30), (4, 8, 9)]):
        phrase, _ = said(sentence, first, stop)
        copies = [np.pad(phrase, random.integers(1200, 4000)) for _ in range(count)]
        sounds.append(in_a_room(copies))
        edges.append(np.cumsum([0, *map(len, copies)]) / RATE)
    lost = doubled = 0
    for result, own in zip(transcribe(sounds, language="en"), edges, strict=True):
        words, _ = np.histogram([(word["start"] + word["end"]) / 2 for word in timed_words(result)], own)
        lost, doubled = lost + sum(words == 0), doubled + sum(words >= max(2 * np.median(words), 2))
    total = sum(len(own) - 1 for own in edges)
    yield (
        "Copies of a phrase in chants of 9 to 30: lost, and written twice",
        f"{lost} and {doubled} of {total}",
    )


def lone_words(data: Path, transcribe: Transcribe) -> Rows:
    [reading] = load_set(data / "ljspeech")
    for name, shortest, longest in ("Lone words", 0.4, inf), ("Lone words of 0.2 to 0.4 s", 0.2, 0.4):
        places = [at for at, w in enumerate(reading.words) if shortest < w["end"] - w["start"] <= longest]
        sounds = [in_a_room([pause(12), said(reading, at, at + 1)[0], pause(5)], -60) for at in places[::6]]
        results = transcribe(sounds, language="en")
        written, lost = sum(bool(r["text"]) for r in results), sum(map(is_lost, results))
        yield (
            f"{name} that get text, and that get not even a warning",
            f"{written} and {lost} of {len(results)}",
        )


def cut_offs(data: Path, transcribe: Transcribe) -> Rows:
    [reading], extra = load_set(data / "ljspeech"), []
    stops = range(20, len(reading.words), 11)
    cuts = [said(reading, stop - 20, stop) for stop in stops]
    for result, (_, words) in zip(
        transcribe([samples for samples, _ in cuts], language="en"), cuts, strict=True
    ):
        found = spellings(result)
        distances = [
            Levenshtein.distance("".join(found[:stop]), "".join(words)) for stop in range(len(found) + 1)
        ]
        extra.append(distances[::-1].index(min(distances)))
    yield "Words invented after a cut in mid-sentence", f"{sum(extra)} in {len(extra)} cuts"


def non_speech(data: Path, transcribe: Transcribe) -> Rows:
    clips = [sound(data / "non-speech" / f"{name}.ogg") for name in HELD_OUT_NOISES]
    speeds = (
        np.interp(np.arange(0, len(c) - 1, s), np.arange(len(c)), c)
        for c in clips
        for s in (0.8, 0.9, 1.15, 1.3)
    )
    pieces = [c[first : first + 5 * RATE] for c in clips for first in range(0, len(c) - RATE, 5 * RATE)]
    cuts = [piece[: 4000 + 1000 * (number % 10)] for number, piece in enumerate(pieces)]
    bursts = [
        in_a_room([pause(1), at_level(c * np.hanning(len(c)) ** 0.3, -23), pause(1)], -60) for c in cuts
    ]
    for name, sounds in (
        ("as they are", clips),
        ("at four other speeds", list(speeds)),
        ("in pieces of 5 s", pieces),
        ("in bursts of under a second", bursts),
    ):
        words = sum(word_count(result["text"]) for result in transcribe(sounds))
        yield (
            f"Words on non-speech that nothing was trained on, {name}",
            f"{words} in {sum(map(len, sounds)) / RATE / 60:.1f} min",
        )


def languages(data: Path, transcribe: Transcribe) -> Rows:
    clips = [clip for folder in sorted((data / "common-voice").iterdir()) for clip in load_set(folder)]
    results = transcribe([clip.path for clip in clips])
    wrong = [
        result for clip, result in zip(clips, results, strict=True) if result["language"] != clip.language
    ]
    right = [
        result for clip, result in zip(clips, results, strict=True) if result["language"] == clip.language
    ]
    yield "Common Voice clips in the wrong language", f"{len(wrong)} of {len(clips):,}"
    yield "Of those, with no warning", str(sum(not result["warnings"] for result in wrong))
    yield "In the right language, but with a warning", str(sum(bool(result["warnings"]) for result in right))
    yield "With neither text nor a warning", str(sum(map(is_lost, results)))


def clean_speech(data: Path, transcribe: Transcribe) -> Rows:
    recordings = [
        each for name in ("chapters", "hard", "talks", "ljspeech") for each in load_set(data / name)
    ]
    results = transcribe([recording.path for recording in recordings])
    warnings, minutes = sum(len(r["warnings"]) for r in results), sum(r["duration"] for r in results) / 60
    yield "Warnings on clean speech", f"{warnings} in {minutes:.0f} min"
    texts = [
        "".join(segment["text"] for segment in window)
        for result in results
        for _, window in groupby(result["segments"], itemgetter("seek"))
    ]
    unpunctuated = [not set(text) & set(".,?!") for text in texts if word_count(text) >= 8]
    yield "Its windows with no punctuation", f"{sum(unpunctuated)} of {len(unpunctuated)}"


CASES = {
    case.__name__: case
    for case in (
        quiet_speaker,
        steady_noise,
        repeats,
        lone_words,
        cut_offs,
        non_speech,
        languages,
        clean_speech,
    )
}


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    arguments = parse(parser)
    for name in arguments.models:
        model = wordclock.load_model(name)
        print_header("Case", name)
        for case in arguments.cases:
            for row in CASES[case](
                arguments.data, lambda *given, m=model, **options: list(m.transcribe_many(*given, **options))
            ):
                print_row(*row)


if __name__ == "__main__":
    main()
