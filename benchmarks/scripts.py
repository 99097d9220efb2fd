"""The share of a script's words that `align` times, for right and wrong scripts in 24 languages.

python benchmarks/scripts.py DATA --model tiny
"""

import argparse
import logging
import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from console import print_header, print_row
from recordings import Recording, load_set

import wordclock

RATE = 16_000
SLACK = 0.25  # seconds by which a word's middle may miss its own clip
SCRIPTS = "right", "wrong, same language", "wrong, other language"


class Case(NamedTuple):
    kind: str
    clips: list[Recording]  # which are joined
    lines: list[str]  # one for each clip
    language: str  # that the model is told


def cases(sets: dict[str, list[Recording]], code: str, places: range, is_told: bool) -> Iterator[Case]:
    """Yield the clips with each kind of script. A wrong language is English half of the time."""
    chooser, clips = random.Random(f"{code} {places}"), [sets[code][place] for place in places]
    others, said = sorted(set(sets) - {code}), {clip.text for clip in clips}
    language = code if is_told else chooser.choice(["en", chooser.choice(others)])
    pools = [clip for clip in sets[code] if clip.text not in said], sets[chooser.choice(others)]
    for kind, own in zip(SCRIPTS, [clips, *(chooser.sample(p, len(clips)) for p in pools)], strict=True):
        yield Case(kind, clips, [clip.text for clip in own], language)


def counts(model: wordclock.Model, case: Case) -> np.ndarray:
    """Return how many words the script has, how many are timed, and how many lie within their own clip."""
    sounds = [wordclock.load_audio(str(clip.path)) for clip in case.clips]
    edges = np.cumsum([0, *map(len, sounds)]) / RATE
    result = model.align(np.concatenate(sounds), "\n".join(case.lines), language=case.language)
    total, line = np.zeros(3, int), 0
    for word in (word for segment in result["segments"] for word in segment["words"]):
        line += word["word"].count("\n")
        is_timed, middle = word.get("spoken", True), (word["start"] + word["end"]) / 2
        if "role" not in word:
            total += 1, is_timed, is_timed and edges[line] - SLACK < middle < edges[line + 1] + SLACK
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="tiny")
    parser.add_argument("--languages", nargs="+", help="codes (all)")
    parser.add_argument("--clips", type=int, default=3, help="single clips of each language (%(default)s)")
    parser.add_argument("--joined", type=int, default=10, help="clips in a long recording (%(default)s)")
    parser.add_argument("--scripts", nargs="+", choices=SCRIPTS, default=SCRIPTS)
    parser.add_argument("--right-language", action="store_true", help="tell the model the true language")
    arguments = parser.parse_args()
    sets = {path.name: load_set(path) for path in sorted((arguments.data / "common-voice").iterdir())}
    singles = [range(place, place + 1) for place in range(arguments.clips)]
    recordings = {"Single clips": singles, "Joined": [range(-arguments.joined, 0)] * bool(arguments.joined)}
    logging.disable(logging.WARNING)  # every wrong script gets warnings
    model = wordclock.load_model(arguments.model)
    print_header("Recordings", "Script", "Words", "Timed, %", "Within their own clip, %")
    for name, choices in recordings.items():
        totals = defaultdict[str, np.ndarray](lambda: np.zeros(3, int))
        for code in arguments.languages or sets:
            for case in (
                c for places in choices for c in cases(sets, code, places, arguments.right_language)
            ):
                if case.kind in arguments.scripts:
                    totals[case.kind] += counts(model, case)
        for kind, (words, timed, placed) in totals.items():
            within = f"{100 * placed / words:.1f}" if kind == "right" else ""
            print_row(name, kind, words, f"{100 * timed / words:.1f}", within)


if __name__ == "__main__":
    main()
