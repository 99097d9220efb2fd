"""What the GPU benchmarks run on: a real model and real speech if they are given, or else gpu_inputs.py's."""

import argparse
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from recordings import load_set

import wordclock

RATE = 16_000


class Material(NamedTuple):
    model: str
    data: Path | None  # if there is none, the weights are random

    def speech(self, seconds: float, sets: tuple[str, ...] = ("chapters", "talks")) -> np.ndarray:
        """Return so much sound. The real recordings are repeated to fill it."""
        if not self.data:
            from gpu_inputs import speech_like

            return speech_like(seconds)
        recordings = [wordclock.load_audio(each.path) for name in sets for each in load_set(self.data / name)]
        return np.resize(np.concatenate(recordings), round(seconds * RATE))


def add_material_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", nargs="?", type=Path, help="real recordings; without, nothing is downloaded")
    parser.add_argument("--model", default="turbo", help="for the real recordings (%(default)s)")


def material_of(arguments: argparse.Namespace, work: Path) -> Material:
    if arguments.data:
        return Material(arguments.model, arguments.data)
    from gpu_inputs import write_checkpoint, write_vad

    os.environ["WORDCLOCK_CACHE"] = str(work)
    write_vad(work / "models")
    return Material(str(write_checkpoint("turbo", work / "turbo", "cuda")), None)
