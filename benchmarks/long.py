"""How time and memory grow with a recording's length, and how much work a killed job keeps."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import av
from console import new_parser, parse, print_header, print_row
from recordings import Recording, load_set
from scoring import timed_words
from systems import Measurement, Run, measure

from wordclock.storage import replacing

KILLED_AT = 0.7
CASES = ["length", "resume"]


def packets(recordings: list[Recording]) -> Iterator[av.Packet]:
    """Yield the recordings' compressed packets in an endless loop."""
    for recording in cycle(recordings):
        with av.open(str(recording.path)) as media:
            yield from (packet for packet in media.demux(audio=0) if packet.size)


def looped(hours: float, data: Path, work: Path) -> Recording:
    """Repeat the chapters to this length on one unbroken clock, without encoding them again."""
    chapters = load_set(data / "chapters")
    path = work / "long" / f"chapters-{hours:g}h{chapters[0].path.suffix}"
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        av.open(str(chapters[0].path)) as first,
        replacing(path) as scratch,
        av.open(str(scratch), "w", format=first.format.name) as output,
    ):
        stream = output.add_stream_from_template(first.streams.audio[0])
        clock = 0
        for packet in packets(chapters):
            if clock * packet.time_base >= hours * 3600:
                break
            packet.stream, packet.pts, packet.dts = stream, clock, clock
            clock += packet.duration or 0
            output.mux(packet)
    return replace(chapters[0], path=path, text="", duration=hours * 3600)


def print_measurement(model: str, label: str, measured: Measurement, first: Measurement) -> None:
    [result] = measured.results
    time = f"{measured.seconds:.1f}", f"{measured.seconds / first.seconds:.2f}x"
    memory = f"{measured.megabytes:.0f}", f"{measured.megabytes / first.megabytes:.2f}x"
    print_row(model, label, *time, *memory, len(timed_words(result)), len(result["warnings"]))


def difference(first: Measurement, second: Measurement) -> str:
    before, after = (timed_words(measured.results[0]) for measured in (first, second))
    if [word["word"] for word in before] != [word["word"] for word in after]:
        return "DIFFERENT WORDS"
    pairs = zip(before, after, strict=True)
    shift = max((max(abs(a["start"] - b["start"]), abs(a["end"] - b["end"])) for a, b in pairs), default=0)
    return f"same words, times within {1000 * shift:.1f} ms"


def print_model(model: str, arguments: argparse.Namespace) -> None:
    def run(hours: float) -> Run:
        return Run("wordclock", model, [looped(hours, arguments.data, arguments.work)], arguments.flags)

    measure(run(0.002), arguments.work)  # so that the model is prepared before the clock runs
    short = run(arguments.hours / 10)
    whole = measure(short, arguments.work)
    print_measurement(model, f"{arguments.hours / 10:g} h", whole, whole)
    if "resume" in arguments.cases:
        rest = measure(short, arguments.work, killed_after=KILLED_AT * whole.seconds)
        print_measurement(
            model, f"again after a kill at {KILLED_AT:.0%}: {difference(whole, rest)}", rest, whole
        )
    if "length" in arguments.cases:
        print_measurement(
            model, f"{arguments.hours:g} h", measure(run(arguments.hours), arguments.work), whole
        )


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument(
        "--hours", type=float, default=10, help="the long length; the short one is a tenth (10)"
    )
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    arguments = parse(parser)
    print_header("Model", "Run", "Seconds", "Ratio", "Peak MB", "Ratio", "Words", "Warnings")
    for model in arguments.models:
        print_model(model, arguments)


if __name__ == "__main__":
    main()
