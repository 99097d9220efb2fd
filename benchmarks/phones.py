"""Errors of the edges between the phones within words, against a synthesiser's and against TIMIT's."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from cases import build_case, written_case
from console import new_parser, parse, print_header, print_row
from known_edges import FESTIVAL_VOICES, synthesised
from recordings import Recording
from systems import Run, transcripts

from wordclock.timing.forced.g2p import has_phones

Word = Any


def aligned(recording: Recording, texts: Sequence[str], arguments: argparse.Namespace) -> list[Word]:
    """Return a word with phones for each text, or none where it was not found."""
    given = replace(recording, text=" ".join(texts))
    run = Run("wordclock", arguments.models[0], [given], ["--phones", *arguments.flags], script_given=True)
    [result] = transcripts(run, arguments.work)
    return [{"phones": [], **word} for segment in result["segments"] for word in segment["words"]]


def labels(word: Word) -> list[str]:
    return [phone["phone"] for phone in word["phones"]]


def timit_errors(arguments: argparse.Namespace) -> tuple[str, list[float]]:
    """Join words in pairs, so that an edge that people marked lies within a word. It counts where the pair
    is read as the two words are."""
    recording = build_case("timit", arguments.data, arguments.work)
    true = recording.words
    groups = [[0]]
    for place, (before, word) in enumerate(pairwise(true), 1):
        if len(groups[-1]) == 1 and before["end"] == word["start"]:
            groups[-1].append(place)
        else:
            groups.append([place])
    apart = aligned(recording, [word["word"] for word in true], arguments)
    joined = aligned(recording, ["".join(true[at]["word"] for at in group) for group in groups], arguments)
    pairs = [(*group, word) for group, word in zip(groups, joined, strict=True) if len(group) == 2]
    errors = [
        word["phones"][len(labels(apart[first]))]["start"] - true[second]["start"]
        for first, second, word in pairs
        if labels(apart[first]) and labels(apart[second])
        if labels(word) == labels(apart[first]) + labels(apart[second])
    ]
    return f"{len(errors)} of {len(pairs)}", errors


def festival_errors(language: str, arguments: argparse.Namespace) -> tuple[str, list[float]]:
    """Each voice has labels of its own, so the words that count are those with as many phones as it said."""
    recording = written_case(f"festival-{language}", synthesised(language), arguments.work)
    true: Sequence[Word] = recording.words
    words = aligned(recording, [word["word"] for word in true], arguments)
    pairs = [(a["borders"], b["phones"][1:]) for a, b in zip(true, words, strict=True) if b["phones"]]
    pairs = [(borders, phones) for borders, phones in pairs if len(borders) == len(phones)]
    errors = [phone["start"] - time for pair in pairs for time, phone in zip(*pair, strict=True)]
    return f"{len(pairs)} of {len(true)}", errors


def main() -> None:
    parser = new_parser(__doc__)
    cases = ["timit", *filter(has_phones, FESTIVAL_VOICES)]
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    arguments = parse(parser)
    print_header("Speech", "Words scored", "Edges", "Mean, ms", "Within 20 ms, %", "Within 50 ms, %")
    for case in arguments.cases:
        scored, seconds = timit_errors(arguments) if case == "timit" else festival_errors(case, arguments)
        errors = 1000 * np.abs(seconds)
        shares = (f"{100 * (errors <= limit).mean():.0f}" for limit in (20, 50))
        print_row(case, scored, len(errors), f"{errors.mean():.1f}", *shares)


if __name__ == "__main__":
    main()
