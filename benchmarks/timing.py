"""Boundary error of word times: wordclock's two aligners beside the peers."""

import argparse
from collections.abc import Iterator
from itertools import product

import numpy as np
from cases import CASES, build_case, written_case
from console import new_parser, parse, print_header, print_row
from known_edges import KNOWN_EDGES
from made_songs import MADE_SONGS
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
        return ["-"] * 7 + counts
    shares = [f"{errors.percent_within(limit):.1f}%" for limit in (20, 50)]
    sides = [f"{np.abs(side).mean():.1f} ({np.median(side):+.0f})" for side in (errors.starts, errors.ends)]
    prompt = 100 * (np.abs(errors.starts) <= 300).mean()
    return [
        f"{errors.mean:.1f}",
        *shares,
        *sides,
        f"{prompt:.1f}%",
        f"{np.abs(errors.edges).max():.0f}",
        *counts,
    ]


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument(
        "--cases", nargs="+", choices=[*CASES, *KNOWN_EDGES, *MADE_SONGS], default=list(CASES)
    )
    parser.add_argument("--known-edges", action="store_const", dest="cases", const=list(KNOWN_EDGES))
    parser.add_argument("--made-songs", action="store_const", dest="cases", const=list(MADE_SONGS))
    parser.add_argument("--texts", nargs="+", choices=TEXTS, default=TEXTS)
    parser.add_argument("--systems", nargs="+", choices=ALIGNERS + PEERS, default=ALIGNERS)
    arguments = parse(parser)
    print("Mean absolute error in ms; in brackets the median signed error, which is positive when late")
    figures = ["Mean", "Within 20 ms", "Within 50 ms", "Starts", "Ends", "Starts within 300 ms", "Worst"]
    print_header("Case", "Model", "Text", "System", *figures, "Matched", "Other words")
    for case in arguments.cases:
        if case in KNOWN_EDGES:
            recording = written_case(case, KNOWN_EDGES[case](), arguments.work)
        elif case in MADE_SONGS:
            recording = written_case(case, MADE_SONGS[case](arguments.data), arguments.work)
        else:
            recording = build_case(case, arguments.data, arguments.work)
        for label, run in runs(case, recording, arguments):
            [result] = transcripts(run, arguments.work)
            errors = boundary_errors(recording, timed_words(result))
            print_row(case, run.model, "given" if run.script_given else "own", label, *error_cells(errors))


if __name__ == "__main__":
    main()
