"""Breaches of Netflix's limits in our subtitles and in openai-whisper's, on the same words."""

import io
import json
import os
import re
import subprocess
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pysubs2
from console import new_parser, parse, print_header, print_row
from recordings import load_set
from whisper.utils import WriteSRT

from wordclock.formats import get_writer
from wordclock.options import WriterOptions
from wordclock.subtitles.styles import Style, house_style

SETS = {"talks": "en", "chapters": "en", "meetings": "en", "languages/zh": "zh", "languages/ja": "ja"}
COMMAND = [sys.executable, "-m", "wordclock"]
FAULTS = ("over line limits", "overlapping", "gap under 2 frames", "under 5/6 s", "over 7 s", "too fast")
COLUMNS = ("cues", *FAULTS, "one-word cues", "lines ending in an article", "files with text lost")


def transcripts(folder: Path, language: str, flags: list[str], work: Path) -> list[dict]:
    """Transcribe the recordings once, keeping the results in `work`."""
    recordings = [recording.path for recording in load_set(folder)]
    if missing := [path for path in recordings if not (work / f"{path.stem}.json").exists()]:
        options = [*flags, "--language", language, "-f", "json", "-o", work]
        subprocess.run([*COMMAND, *missing, *options], check=True, stdout=subprocess.DEVNULL)
    return [json.loads((work / f"{path.stem}.json").read_text("utf-8")) for path in recordings]


def count(srt: str, result: dict, style: Style, spaced: bool) -> Counter[str]:
    """Count the breaches in the file as pysubs2 reads it, not in our own idea of it."""
    cues, counts = pysubs2.SSAFile.from_string(srt, "srt").events, Counter[str]()
    for cue in cues:
        lines = cue.plaintext.split("\n")
        widths = [style.width(line) for line in lines]
        counts["cues"] += 1
        counts["lines"] += len(lines)
        counts["over line limits"] += len(lines) > style.line_count or max(widths) > style.line_width
        counts["under 5/6 s"] += cue.duration < 833
        counts["over 7 s"] += cue.duration > 7000
        counts["too fast"] += 1000 * sum(widths) > style.characters_a_second * cue.duration
        counts["one-word cues"] += spaced and len(cue.plaintext.split()) == 1
        counts["lines ending in an article"] += sum(
            line.split()[-1].lower() in ("a", "an", "the") for line in lines if line
        )
    for before, after in pairwise(cues):
        counts["overlapping"] += after.start < before.end
        counts["gap under 2 frames"] += 0 <= after.start - before.end < 83
    shown = "".join(cue.plaintext for cue in cues).replace("\u2060", "")
    # Netflix's Japanese has spaces for its commas and full stops.
    counts["files with text lost"] += re.sub(r"[\s、。]", "", shown) != re.sub(
        r"[\s、。]", "", result["text"]
    )
    return counts


def compare(results: list[dict], language: str) -> dict[str, Counter[str]]:
    style = house_style(WriterOptions(style="netflix"), language)
    writers = {
        "wordclock": (get_writer("srt", "."), {"style": "netflix"}),
        "openai-whisper": (
            WriteSRT("."),
            {"max_line_width": style.line_width, "max_line_count": style.line_count},
        ),
    }
    totals = {name: Counter[str]() for name in writers}
    for result in results:
        for name, (writer, options) in writers.items():
            writer.write_result(result, file := io.StringIO(), options)
            totals[name] += count(file.getvalue(), result, style, language == "en")
    return totals


def an_hour(results: list[dict]) -> dict:
    """Join the results, repeating them until they last an hour."""
    segments, offset = [], 0.0
    while offset < 3600:
        for result in results:
            for segment in result["segments"]:
                moved = [
                    {**span, "start": span["start"] + offset, "end": span["end"] + offset}
                    for span in (segment, *segment["words"])
                ]
                segments += [{**moved[0], "words": moved[1:]}] if moved[0]["end"] <= 3600 else []
            offset += result["duration"]
    return {
        **results[0],
        "segments": segments,
        "duration": 3600,
        "text": "".join(each["text"] for each in segments),
    }


def seconds_of(command: list) -> tuple[float, float]:
    """Return the wall time and the processor time of the work."""
    before = os.times()
    subprocess.run(command, check=True, capture_output=True)
    after = os.times()
    return after.elapsed - before.elapsed, sum(after[2:4]) - sum(before[2:4])


def time_format(hour: dict, work: Path) -> None:
    (work / "hour.json").write_text(json.dumps(hour))
    print(f"\n`wordclock format` on an hour of {len(hour['text'].split())} words, whole process, best of 7:")
    for format in ("srt", "all", "ass", "textgrid", "html"):
        command = [
            *COMMAND,
            "format",
            work / "hour.json",
            "-f",
            format,
            "--style",
            "netflix",
            "-o",
            work / "hour",
        ]
        walls, processors = zip(*(seconds_of(command) for _ in range(7)), strict=True)
        print(f"- {format}: {min(walls):.2f} s, {min(processors):.2f} s of it on the processor")


def main() -> None:
    arguments = parse(new_parser(__doc__))
    for model in arguments.models:
        flags = ["--model", model, *arguments.flags]
        work = arguments.work / "subtitles" / "_".join(flag.lstrip("-") for flag in flags[1:])
        sets = {name: transcripts(arguments.data / name, SETS[name], flags, work / name) for name in SETS}
        print_header("set", f"writer, on {model}'s words", *COLUMNS, "lines")
        for name, results in sets.items():
            for writer, counts in compare(results, SETS[name]).items():
                print_row(name, writer, *(counts[column] for column in (*COLUMNS, "lines")))
        time_format(an_hour(sets["chapters"]), work)


if __name__ == "__main__":
    main()
