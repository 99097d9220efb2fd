"""What the benchmarks' command lines share: their arguments and their Markdown tables."""

import argparse
import sys
from pathlib import Path


def new_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, epilog="Flags after -- go to wordclock.")
    parser.add_argument("data", type=Path, help="the folder of labelled recordings")
    parser.add_argument(
        "--work",
        type=Path,
        default=Path.home() / ".cache/wordclock-benchmarks",
        help="holds the peers' environments, models and results, and built recordings (%(default)s)",
    )
    parser.add_argument("--models", nargs="+", default=["base"], help="size names (base)")
    return parser


def parse(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Parse the arguments, keeping whatever follows `--` as `flags`."""
    given = sys.argv[1:]
    cut = given.index("--") if "--" in given else len(given)
    return parser.parse_args(given[:cut], argparse.Namespace(flags=given[cut + 1 :]))


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def print_row(*cells: object) -> None:
    """Print a table row at once, so that a long run that is stopped still leaves its rows."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)
