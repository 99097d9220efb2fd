"""Diarization beside senko: its errors on real and simulated conversations, and its speed on a CPU."""

import argparse
import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from console import new_parser, parse, print_header, print_row
from conversations import Conversation, Said, kept, meetings, one_reader, real_conversations, simulated
from recordings import Recording
from scoring import timed_words
from speaker_scoring import turn_errors, word_errors
from systems import HERE, Result, Run, execute, measure, program

from wordclock.speakers.assignment import label_speakers
from wordclock.turns import Turn

Make = Callable[[Path, Path], list[Conversation]]  # from the data folder and the work folder

# The constants were fitted on real-tuning, on meetings and on simulations with even seeds.
SETS: dict[str, Make] = {
    "real-tuning": lambda *folders: real_conversations(*folders)[0::2],
    "real-test": lambda *folders: real_conversations(*folders)[1::2],
    "meetings": meetings,
    "short": lambda *folders: [simulated(*folders, n, n, 1) for n in (2, 3, 5, 10)],
    **{f"hour-{n}": lambda *folders, n=n: [simulated(*folders, n, 60, 5)] for n in (2, 4, 8)},
    "one-reader": lambda *folders: [one_reader(*folders, 60)],
}
SENKO_SETS = ["real-tuning", "real-test", "meetings", "short"]  # an hour takes it minutes
REPEATS = 3


def transcription(conversations: Sequence[Conversation], model: str, *flags: str) -> Run:
    return Run(
        "wordclock", model, [Recording(each.path, "", "en", None, 0, []) for each in conversations], flags
    )


def run_senko(paths: Sequence[Path], work: Path) -> list[dict[str, Any]]:
    return json.loads(execute([program("python", "senko", work), HERE / "senko_turns.py", *paths]))


def senko_results(
    name: str, conversations: Sequence[Conversation], ours: list[Result], work: Path
) -> list[Result]:
    """Give our words its turns, each word going to whoever covers most of it, as WhisperX does."""
    paths = [each.path for each in conversations]
    found = kept(work / "outputs" / "senko" / f"{name}.json", lambda: run_senko(paths, work))
    return [
        label_speakers(result, [Turn(*turn) for turn in own["turns"]] or [Turn(0, 0, "")], lambda text: [])
        for result, own in zip(ours, found, strict=True)
    ]


def error_cells(conversations: Sequence[Conversation], results: Sequence[Any]) -> list[str]:
    errors, counts = Counter[str](), []
    for conversation, result in zip(conversations, results, strict=True):
        turns = [Said(**turn) for turn in result["turns"]]
        if conversation.turns:
            errors += turn_errors(conversation.turns, turns)
        words = [Said(w["start"], w["end"], w["speaker"], w["word"]) for w in timed_words(result)]
        errors += word_errors(conversation, words)
        true = {said.speaker for said in conversation.turns or conversation.words}
        counts.append((len({turn.speaker for turn in turns}), len(true) or 1))
    parts = [errors[kind] for kind in ("missed", "added", "confused")]
    shares = [percent(part, errors["speech"]) for part in (sum(parts), *parts)]
    count = (
        "{} of {}".format(*counts[0])
        if len(counts) == 1
        else f"right in {sum(a == b for a, b in counts)} of {len(counts)}"
    )
    return [*shares, percent(errors["wrong"], errors["words"]), count]


def percent(part: int, whole: int) -> str:
    return f"{100 * part / whole:.1f}" if whole else ""


def print_errors(arguments: argparse.Namespace) -> None:
    print_header("Set", "System", "DER, %", "Missed", "Added", "Confused", "Wrong words, %", "Speakers")
    for name in arguments.sets:
        conversations = SETS[name](arguments.data, arguments.work)
        run = transcription(conversations, arguments.models[0], "--diarize", *arguments.flags)
        ours = measure(run, arguments.work).results
        print_row(name, "wordclock", *error_cells(conversations, ours))
        if arguments.senko and name in SENKO_SETS:
            theirs = senko_results(name, conversations, ours, arguments.work)
            print_row(name, "senko", *error_cells(conversations, theirs))


def print_speed(arguments: argparse.Namespace) -> None:
    """wordclock's times are of the whole process, and senko's leave out its start and a first run."""
    conversation = simulated(arguments.data, arguments.work, 4, arguments.minutes, 1)
    plain = transcription([conversation], arguments.models[0], *arguments.flags)
    runs = plain, replace(plain, flags=["--diarize", *plain.flags])
    rounds = [[measure(run, arguments.work) for run in runs] for _ in range(REPEATS)]
    alone, both = (min(own, key=lambda each: each.seconds) for own in zip(*rounds, strict=True))
    added = both.seconds - alone.seconds
    print_header(f"{arguments.minutes:g} minutes", "Seconds", "Ratio", "Peak MB")
    print_row(plain.model, f"{alone.seconds:.2f}", "", f"{alone.megabytes:.0f}")
    print_row(
        "with --diarize",
        f"{both.seconds:.2f}",
        f"{both.seconds / alone.seconds:.2f}",
        f"{both.megabytes:.0f}",
    )
    if arguments.senko:
        warming = simulated(arguments.data, arguments.work, 2, 0.5, 1)
        seconds = run_senko([warming.path, conversation.path], arguments.work)[1]["seconds"]
        print_row("senko, turns alone", f"{seconds:.2f}", f"{seconds / added:.1f}x what --diarize adds", "")


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--sets", nargs="*", choices=SETS, default=list(SETS))
    parser.add_argument(
        "--minutes", type=float, default=10, help="of the timed conversation; 0 times nothing (10)"
    )
    parser.add_argument(
        "--senko", action="store_true", help="also run senko, from venvs/senko in the work folder"
    )
    arguments = parse(parser)
    if arguments.sets:
        print_errors(arguments)
    if arguments.minutes:
        print_speed(arguments)


if __name__ == "__main__":
    main()
