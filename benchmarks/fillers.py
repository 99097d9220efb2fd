"""How many fillers and repeats `--verbatim` finds, and how many real words it takes for a filler."""

import argparse
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from cases import RATE, build_case, joined, read_samples, write_wav, written_case
from console import new_parser, parse, print_header, print_row
from recordings import Recording, load_set
from scoring import timed_words
from splicing import spliced
from systems import Result, Run, measure, transcripts

# The meetings on which the thresholds were chosen.
DEVELOPMENT = ("EN2001a", "EN2001e", "EN2004a", "EN2006a", "EN2009b", "ES2003a")
SLACK = 0.15  # seconds by which a word may miss its reference, whose times are coarse
SWALLOWED = 0.1  # seconds of a filler in another word
FLAGS = ((), ("--verbatim",), ("--phones",))
Word = Any


def meetings(is_development: bool, arguments: argparse.Namespace) -> list[Recording]:
    recordings = load_set(arguments.data / "meetings")
    return [each for each in recordings if each.path.name.startswith(DEVELOPMENT) == is_development]


def conversation(arguments: argparse.Namespace) -> list[Recording]:
    """Nobody transcribed it, so it is model-labelled: by Parakeet, which writes most fillers unasked."""
    recording = Recording(arguments.data / "conversations/gap.mp3", "", "en", None, 0, [])
    [result] = transcripts(Run("wordclock", "parakeet", [recording]), arguments.work)
    return [replace(recording, words=timed_words(result))]


def with_splices(recordings: Sequence[Recording], work: Path) -> list[Recording]:
    """Words that people have not timed are timed by wordclock, before the splicing."""
    made = []
    results = transcripts(Run("wordclock", "base", recordings, ["--phones"]), work)
    for seed, (recording, result) in enumerate(zip(recordings, results, strict=True)):
        own: list[Word] = timed_words(result)
        phones = [phone for word in own for phone in word["phones"]]
        samples, words = spliced(read_samples(recording.path), recording.words or own, phones, seed)
        write_wav(path := work / "cases" / f"spliced-{recording.path.stem}.wav", samples)
        text = " ".join(word["word"].strip() for word in words if word["kind"] == "word")
        made.append(Recording(path, text, recording.language, None, len(samples) / RATE, list(words)))
    return made


def spliced_in(language: str, arguments: argparse.Namespace) -> list[Recording]:
    passage = joined(f"languages/{language}", "*", arguments.data)
    return with_splices([replace(written_case(language, passage, arguments.work), words=[])], arguments.work)


def read_aloud(arguments: argparse.Namespace) -> list[Recording]:
    """Sentences in many languages, in which there should be next to no filler."""
    folders = sorted(path for path in (arguments.data / "common-voice").iterdir() if path.is_dir())
    return [each for folder in folders for each in load_set(folder)[: arguments.clips]]


SETS: dict[str, Callable[[argparse.Namespace], list[Recording]]] = {
    "meetings-development": partial(meetings, True),
    "meetings-held-out": partial(meetings, False),
    "conversation-development": conversation,
    "spliced-development": lambda given: with_splices(load_set(given.data / "hard")[::3], given.work),
    "spliced-held-out": lambda given: with_splices([build_case("timit", given.data, given.work)], given.work),
    **{f"spliced-{language}": partial(spliced_in, language) for language in ("de", "fr", "ru", "zh")},
    "read": read_aloud,
}


def spelling(word: Word) -> str:
    return re.sub(r"[^\w-]", "", word["word"].lower())


def overlap(one: Word, other: Word) -> float:
    return min(one["end"], other["end"]) - max(one["start"], other["start"])


def kinds_of(words: Sequence[Word]) -> list[str]:
    """Call each word a filler, a hum, a repeat (the same speaker says it again at once) or a word."""
    kinds = []
    for place, word in enumerate(words):
        own = [spelling(each) for each in words if each.get("speaker") == word.get("speaker")]
        at = sum(each.get("speaker") == word.get("speaker") for each in words[:place])
        runs = ((first, size) for size in range(1, 5) for first in range(max(at - size + 1, 0), at + 1))
        is_repeat = any(own[first : first + size] == own[first + size :][:size] for first, size in runs)
        sound = (
            "filler"
            if re.fullmatch("u+[hm]+|erm?", own[at])
            else "hum"
            if re.fullmatch("h?mm+", own[at])
            else ""
        )
        kinds.append(word.get("kind") or sound or ("repeat" if is_repeat else "word"))
    return kinds


def paired(true: Sequence[Word], found: Sequence[Word], fits: Callable[[Word, Word], bool]) -> dict[int, int]:
    """Pair words one to one, those that overlap most first."""
    near = [
        (overlap(a, b), i, j)
        for i, a in enumerate(true)
        for j, b in enumerate(found)
        if overlap(a, b) > -SLACK
    ]
    pairs: dict[int, int] = {}
    for _, i, j in sorted(near, reverse=True):
        if i not in pairs and j not in pairs.values() and fits(true[i], found[j]):
            pairs[i] = j
    return pairs


def counts(recording: Recording, result: Result, errors: list[float]) -> Counter[str]:
    """`errors` gains the seconds by which the edges of spliced fillers are off."""
    true: list[Word] = [
        {**w, "kind": k} for w, k in zip(recording.words, kinds_of(recording.words), strict=True)
    ]
    found: list[Word] = timed_words(result)
    pairs = paired(
        true,
        found,
        lambda a, b: "filler" in b if a["kind"] in ("filler", "hum") else spelling(a) == spelling(b),
    )
    total = Counter(word["kind"] for word in true) or Counter(word=len(found))
    total.update(f"found {true[place]['kind']}" for place in pairs)
    spare = [word for place, word in enumerate(found) if place not in pairs.values()]
    total.update(
        "false filler" if "filler" in word else "false repeat"
        for word in spare
        if word.keys() & {"filler", "restored"}
    )
    if recording.path.name.startswith("spliced"):
        hits = [(true[i], found[j]) for i, j in pairs.items() if true[i]["kind"] == "filler"]
        errors += (abs(a[side] - b[side]) for a, b in hits for side in ("start", "end"))
    return total


def results_of(recordings: Sequence[Recording], model: str, flags: list[str], work: Path) -> list[Result]:
    groups = (list(own) for _, own in groupby(recordings, lambda each: each.language))
    return [result for own in groups for result in transcripts(Run("wordclock", model, own, flags), work)]


def report_found(
    name: str, recordings: Sequence[Recording], model: str, arguments: argparse.Namespace
) -> None:
    errors: list[float] = []
    results = results_of(recordings, model, ["--verbatim", *arguments.flags], arguments.work)
    total = sum((counts(*pair, errors) for pair in zip(recordings, results, strict=True)), Counter[str]())
    real = total["word"] + total["repeat"]
    print_row(
        name,
        model,
        *(f"{total[f'found {kind}']} of {total[kind]}" for kind in ("filler", "hum")),
        f"{total['false filler']} in {real} words, {100 * total['false filler'] / real:.2f}%",
        f"{total['found repeat']} of {total['repeat']}",
        total["false repeat"],
        f"{1000 * np.mean(errors):.0f}" if errors else "-",
    )


def free_fillers(recording: Recording, result: Result) -> int:
    """Count the fillers whose time goes to no word, other than a filler that the model wrote."""
    true, found = recording.words, timed_words(result)
    words = [word for word, kind in zip(found, kinds_of(found), strict=True) if kind != "filler"]
    fillers = (word for word, kind in zip(true, kinds_of(true), strict=True) if kind == "filler")
    return sum(all(overlap(filler, word) < SWALLOWED for word in words) for filler in fillers)


def report_left_out(name: str, recordings: Sequence[Recording], model: str, work: Path) -> None:
    """Transcribe without the flag, and align the text without its fillers."""
    total: Counter[str] = Counter()
    for recording, own in zip(recordings, results_of(recordings, model, [], work), strict=True):
        kinds = kinds_of(recording.words)
        text = " ".join(
            w["word"].strip() for w, kind in zip(recording.words, kinds, strict=True) if kind != "filler"
        )
        [given] = transcripts(
            Run("wordclock", model, [replace(recording, text=text)], script_given=True), work
        )
        total.update(
            all=kinds.count("filler"), own=free_fillers(recording, own), given=free_fillers(recording, given)
        )
    print_row(name, model, *(f"{total[text]} of {total['all']}" for text in ("own", "given")))


def report_cost(arguments: argparse.Namespace) -> None:
    print_header("Model", "All meetings, s", "--verbatim, s", "--phones, s")
    for model in arguments.models:
        runs = (Run("wordclock", model, load_set(arguments.data / "meetings"), flags) for flags in FLAGS)
        print_row(model, *(f"{measure(run, arguments.work).seconds:.1f}" for run in runs))


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--clips", type=int, default=10, help="of each language, for the set read")
    parser.add_argument("--left-out", action="store_true", help="score the times without the flag instead")
    parser.add_argument("--cost", action="store_true", help="time the command with each flag instead")
    arguments = parse(parser)
    if arguments.cost:
        report_cost(arguments)
        return
    (arguments.work / "cases").mkdir(parents=True, exist_ok=True)
    if arguments.left_out:
        print_header("Set", "Model", "Fillers whose time goes to no word: own text", "Text given")
    else:
        print_header(
            "Set", "Model", "Fillers", "Hums", "False fillers", "Repeats", "False repeats", "Edges, ms"
        )
    for name in arguments.sets:
        recordings = SETS[name](arguments)
        for model in arguments.models:
            if not arguments.left_out:
                report_found(name, recordings, model, arguments)
            elif name != "read":
                report_left_out(name, recordings, model, arguments.work)


if __name__ == "__main__":
    main()
