"""The precise aligner's share of the processor time of transcribing, on one thread.

With another commit's `src` on PYTHONPATH it measures that commit, release 0.1.0 included.
"""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from time import process_time, thread_time
from typing import Any

from console import new_parser, parse, print_header, print_row
from recordings import load_set

import wordclock

SETS = ["chapters", "talks", "languages/de"]


def counted(function: Callable[..., None], seconds: list[float]) -> Callable[..., None]:
    def run(*arguments: Any) -> None:
        start = thread_time()
        function(*arguments)
        seconds.append(thread_time() - start)

    return run


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS, help="folders, of which two recordings are used")
    arguments, seconds = parse(parser), list[float]()
    module = "forced.aligner" if find_spec("wordclock.timing.forced") else "precise"
    aligner: Any = import_module(f"wordclock.timing.{module}")
    aligner._align_together = counted(aligner._align_together, seconds)
    print_header("Model", "Set", "In all, s", "Aligner, s", "Share, %")
    for name in arguments.models:
        model = wordclock.load_model(name, "cpu", threads=1)
        model.transcribe(load_set(arguments.data / "timit")[0].path)  # to compile and load
        for folder in arguments.sets:
            seconds.clear()
            start = process_time()
            for recording in load_set(arguments.data / folder)[:2]:
                model.transcribe(recording.path)
            total, own = process_time() - start, sum(seconds)
            print_row(name, folder, f"{total:.1f}", f"{own:.2f}", f"{100 * own / total:.1f}")


if __name__ == "__main__":
    main()
