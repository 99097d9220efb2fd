"""How near re-timed subtitles come to their true times, after they were shifted, stretched or reworded."""

import codecs
import random
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pysubs2
from cases import build_case
from console import new_parser, parse, print_header, print_row
from recordings import TimedWord
from systems import execute, program

Cue = tuple[float, float, str]


def true_cues(words: list[TimedWord]) -> list[Cue]:
    """Make cues of up to ten words, ended by any pause. A cue lingers for 0.3 s where there is room."""
    groups: list[list[TimedWord]] = []
    for word in words:
        if not groups or len(groups[-1]) == 10 or word["start"] - groups[-1][-1]["end"] > 0.25:
            groups.append([])
        groups[-1].append(word)
    limits = [group[0]["start"] for group in groups[1:]] + [np.inf]
    return [
        (group[0]["start"], min(group[-1]["end"] + 0.3, limit), " ".join(word["word"] for word in group))
        for group, limit in zip(groups, limits, strict=True)
    ]


def drifted(start: float, end: float, text: str) -> Cue:
    return start * 25 / 23.976 + 7, end * 25 / 23.976 + 7, text


def condensed(text: str) -> str:
    return " ".join(word for word in text.split() if random.random() > 0.3) or text


FAULTS: dict[str, Callable[[float, float, str], Cue]] = {
    "90 s late": lambda start, end, text: (start + 90, end + 90, text),
    "7 s late, 4.3% slow": drifted,
    "the same, and 40 s cut at 100 s": lambda a, b, text: drifted(
        a + 40 * (a > 100), b + 40 * (a > 100), text
    ),
    "the same drift, 30% of words left out": lambda a, b, text: drifted(a, b, condensed(text)),
    "the same drift, no word in common": lambda a, b, text: drifted(a, b, codecs.encode(text, "rot13")),
}


def retimed(cues: list[Cue], recording: Path, command: list[str | Path]) -> np.ndarray:
    subtitles = pysubs2.SSAFile()
    subtitles.extend(pysubs2.SSAEvent(round(1000 * a), round(1000 * b), text) for a, b, text in cues)
    with TemporaryDirectory() as folder:
        subtitles.save(given := f"{folder}/given.srt")
        execute([*command, recording, given, "-o", folder])
        return np.array([(cue.start, cue.end) for cue in pysubs2.load(f"{folder}/{recording.stem}.srt")])


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=["timit", "ljspeech"], default=["timit", "ljspeech"])
    arguments = parse(parser)
    print("Mean absolute error of the cues' edges in ms")
    print_header("Case", "Model", "Subtitles", "Cues", "Starts", "Ends", "Worst start")
    for case in arguments.cases:
        recording = build_case(case, arguments.data, arguments.work)
        cues = true_cues(recording.words)
        for model in arguments.models:
            command = [program("wordclock", "wordclock", arguments.work), "align", "--model", model]
            for name, fault in FAULTS.items():
                random.seed(0)
                found = retimed([fault(*cue) for cue in cues], recording.path, [*command, *arguments.flags])
                errors = abs(found - 1000 * np.array([cue[:2] for cue in cues]))
                figures = [*errors.mean(axis=0), errors[:, 0].max()]
                print_row(case, model, name, len(cues), *(f"{figure:.0f}" for figure in figures))


if __name__ == "__main__":
    main()
