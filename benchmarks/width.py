"""Every feature through every interface, on short and long recordings, beside the nearest peer."""

import argparse
import contextlib
import io
import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import cycle, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from cases import RATE, read_samples, write_wav
from console import new_parser, parse, print_header, print_row
from features import FEATURES, Trial, clocked
from recordings import Recording, load_set
from server import WORDCLOCK

import wordclock
from wordclock.formats import FORMATS

LENGTHS = {"5s": 5, "10min": 600, "2h": 7200}
INTERFACES = ["command", "python", "server", "peer"]
OPENAI_FORMATS = ("txt", "vtt", "srt", "tsv", "json")


@cache
def joined(seconds: int, data: Path, work: Path) -> Recording:
    """Join sentences of many speakers, beginning with the one that is nearest to five seconds."""
    sentences = load_set(data / "many-speakers")
    chosen, rest = [min(sentences, key=lambda one: abs(one.duration - 5))], cycle(sentences)
    while sum(one.duration for one in chosen) < seconds - 1:
        chosen.append(next(rest))
    samples, path = (
        np.concatenate([read_samples(one.path) for one in chosen]),
        work / "width" / f"{seconds}.wav",
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_wav(path, samples)
    text = "\n".join(one.text for one in chosen)
    return replace(chosen[0], path=path, text=text, duration=len(samples) / RATE)


def print_features(given: argparse.Namespace) -> None:
    unit = "Processor seconds on one core" if given.one_core else "Seconds"
    print(f"{unit}. Command and peer are whole processes; Python and the server have the model loaded")
    print_header("Model", "Length", "Feature", *given.interfaces)
    for model, length in product(given.models, given.lengths):
        recordings = (joined(LENGTHS[name], given.data, given.work) for name in (length, "5s"))
        trial = Trial(model, *recordings, given.work, given.flags)
        for name in given.features:
            costs = (getattr(FEATURES[name], interface)(trial) for interface in given.interfaces)
            cells = (f"{cost.cpu if given.one_core else cost.wall:.2f}" if cost else "" for cost in costs)
            print_row(model, length, name, *cells)


def print_writers(length: str, saved: Path, out: str) -> None:
    from whisper.utils import get_writer as peer_writer

    def best(work: Callable[[], Any]) -> str:
        with contextlib.redirect_stderr(io.StringIO()):
            return f"{1000 * min(clocked(work).wall for _ in range(3)):.0f}"

    def command(*arguments: Any) -> str:
        return best(partial(subprocess.run, [*WORDCLOCK, *arguments], capture_output=True))

    result, limits = json.loads(saved.read_bytes()), {"max_line_width": 42, "max_line_count": 2}
    for name in FORMATS:
        ours = best(partial(wordclock.get_writer(name, out), result, "ours.wav"))
        peer = (
            best(partial(peer_writer(name, out), result, "peer.wav", limits))
            if name in OPENAI_FORMATS
            else ""
        )
        print_row(length, name, command("format", saved, "-f", name, "-o", out), ours, peer)
    for path in saved, Path(out, "ours.srt"):
        print_row(length, f"check {path.suffix[1:]}", command("check", path), "", "")


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--lengths", nargs="+", choices=LENGTHS, default=list(LENGTHS))
    parser.add_argument("--features", nargs="*", choices=FEATURES, default=list(FEATURES))
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument(
        "--writers", action="store_true", help="also format and check the command's transcripts"
    )
    parser.add_argument(
        "--one-core", action="store_true", help="processor time on one core, which other work hardly changes"
    )
    given = parse(parser)
    if given.one_core and len(cores := os.sched_getaffinity(0)) > 1:
        os.sched_setaffinity(0, [max(cores)])
        os.execv(sys.executable, sys.orig_argv)  # the libraries have counted the cores already
    print_features(given)
    if given.writers:
        print("\nMilliseconds, best of three")
        print_header("Length", "Format", "command", "python", "openai-whisper's writer")
        for length in given.lengths:
            with TemporaryDirectory() as out:
                print_writers(length, given.work / "width" / f"{LENGTHS[length]}.json", out)


if __name__ == "__main__":
    main()
