"""Boundary error of word times: wordclock's two aligners beside the peers."""

import argparse
from collections.abc import Iterator
from itertools import product

import numpy as np
from cases import CASES, build_case
from console import new_parser, parse, print_header, print_row
from recordings import Recording
from scoring import BoundaryErrors, boundary_errors, timed_words
from systems import Run, transcripts

ALIGNERS = ["precise", "classic"]
PEERS = ["openai-whisper", "faster-whisper", "stable-ts", "whisperx"]
PEER_CASES = {"timit", "ljspeech"}
TEXTS = ["own", "given"]


def runs(case: str, recording: Recording, arguments: argparse.Namespace) -> Iterator[tuple[str, Run]]:
    for model, text, system in product(arguments.models, arguments.texts, arguments.systems):
        given = text == "given"
        if case == "timit-edited" and not given:
            continue  # only its script differs from timit
        if system in ALIGNERS:
            flags = ["--aligner", system, *arguments.flags]
            yield f"wordclock, {system}", Run("wordclock", model, [recording], flags, given)
        elif case in PEER_CASES and (
            system == "stable-ts" or not given
        ):  # no other peer takes an untimed text
            yield system, Run(system, model, [recording], script_given=given)


def error_cells(errors: BoundaryErrors) -> list[str]:
    counts = [f"{errors.matched}/{errors.expected}", str(errors.extra)]
    if not errors.matched:
        return ["-"] * 5 + counts
    shares = [f"{errors.percent_within(limit):.1f}%" for limit in (20, 50)]
    sides = [f"{np.abs(side).mean():.1f} ({np.median(side):+.0f})" for side in (errors.starts, errors.ends)]
    return [f"{errors.mean:.1f}", *shares, *sides, *counts]


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--texts", nargs="+", choices=TEXTS, default=TEXTS)
    parser.add_argument("--systems", nargs="+", choices=ALIGNERS + PEERS, default=ALIGNERS)
    arguments = parse(parser)
    print("Mean absolute error in ms; in brackets the median signed error, which is positive when late")
    figures = ["Mean", "Within 20 ms", "Within 50 ms", "Starts", "Ends", "Matched", "Other words"]
    print_header("Case", "Model", "Text", "System", *figures)
    for case in arguments.cases:
        recording = build_case(case, arguments.data, arguments.work)
        for label, run in runs(case, recording, arguments):
            [result] = transcripts(run, arguments.work)
            errors = boundary_errors(recording, timed_words(result))
            print_row(case, run.model, "given" if run.script_given else "own", label, *error_cells(errors))


if __name__ == "__main__":
    main()
