"""Error rates of wordclock beside faster-whisper, and the words they write over music and noise."""

import argparse
from collections.abc import Iterator
from itertools import product

from console import new_parser, parse, print_header, print_row
from recordings import Recording, load_set
from scoring import UNSPACED_LANGUAGES, TextErrors, text_errors, word_count
from systems import Result, Run, transcripts

SCORED_SETS = ["talks", "hard", "chapters", "meetings", "languages"]
COUNTED_SETS = ["non-speech", "song"]
SYSTEMS = {
    "wordclock": ("wordclock", []),
    "faster-whisper": ("faster-whisper", ["--word_timestamps", "False"]),
    "faster-whisper-beam5": ("faster-whisper", ["--word_timestamps", "False", "--beam_size", "5"]),
}


def chosen_sets(names: list[str], arguments: argparse.Namespace) -> Iterator[tuple[str, list[Recording]]]:
    for name in names:
        folder = arguments.data / name
        for part in sorted(folder.iterdir()) if name == "languages" else [folder]:
            if recordings := load_set(part, arguments.files):
                yield str(part.relative_to(arguments.data)), recordings


def results_by_system(
    model: str, recordings: list[Recording], arguments: argparse.Namespace
) -> Iterator[list[Result]]:
    for system, flags in (SYSTEMS[name] for name in arguments.systems):
        run = Run(system, model, recordings, arguments.flags if system == "wordclock" else flags)
        yield transcripts(run, arguments.work)


def print_errors(model: str, name: str, language: str | None, errors: list[TextErrors]) -> None:
    unit = "characters" if language in UNSPACED_LANGUAGES else "words"
    cells = (f"{e.percent:.2f} ({e.substitutions}/{e.deletions}/{e.insertions})" for e in errors)
    print_row(model, name, f"{errors[0].length} {unit}", *cells)


def print_error_rates(names: list[str], arguments: argparse.Namespace) -> None:
    print("\nError rate in percent (substitutions/deletions/insertions)")
    print_header("Model", "Set", "Length", *arguments.systems)
    for model, (name, recordings) in product(arguments.models, chosen_sets(names, arguments)):
        columns = [
            [
                text_errors(recording, result["text"])
                for recording, result in zip(recordings, results, strict=True)
            ]
            for results in results_by_system(model, recordings, arguments)
        ]
        print_errors(model, name, recordings[0].language, [sum(column, TextErrors()) for column in columns])
        if arguments.per_file:
            for recording, *errors in zip(recordings, *columns, strict=True):
                print_errors(model, f"{name}/{recording.path.stem}", recording.language, errors)


def print_word_counts(names: list[str], arguments: argparse.Namespace) -> None:
    print("\nWords written")
    print_header("Model", "Recording", "True", *arguments.systems)
    for model, (name, recordings) in product(arguments.models, chosen_sets(names, arguments)):
        for recording, *results in zip(
            recordings, *results_by_system(model, recordings, arguments), strict=True
        ):
            counts = (word_count(result["text"]) for result in results)
            print_row(model, f"{name}/{recording.path.stem}", word_count(recording.text), *counts)


def main() -> None:
    parser = new_parser(__doc__)
    sets = SCORED_SETS + COUNTED_SETS
    parser.add_argument(
        "--sets", nargs="+", default=sets, help=f"{', '.join(sets)}, or one like languages/de"
    )
    parser.add_argument(
        "--files", default="*", help="only file names that match this pattern, such as '19-198*'"
    )
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=["wordclock", "faster-whisper"])
    parser.add_argument("--per-file", action="store_true", help="add a row for each recording")
    arguments = parse(parser)
    if scored := [name for name in arguments.sets if name not in COUNTED_SETS]:
        print_error_rates(scored, arguments)
    if counted := [name for name in arguments.sets if name in COUNTED_SETS]:
        print_word_counts(counted, arguments)


if __name__ == "__main__":
    main()
