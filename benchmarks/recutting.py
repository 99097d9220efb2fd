"""Cut real speech, transcribe the result, and compare its words and their times with the cut transcript."""

import json
import random
import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from console import new_parser, parse, print_header, print_row
from recordings import Recording, load_set
from scoring import BoundaryErrors, bare, boundary_errors, timed_words

import wordclock
from wordclock.transcript import Transcript

SETS = {"talks": "*", "ljspeech": "*", "chapters": "19-198.*"}
# The share of the sentences that are struck out, that of the single words, and the longest pause.
EDITS = {"pauses": (0, 0, 0.3), "sentences": (0.3, 0, 0.6), "single words": (0, 0.1, None)}


def struck(transcript: Transcript, sentences: float, words: float) -> Transcript:
    copy, rng = json.loads(json.dumps(transcript)), random.Random(0)
    goes = False
    for word in (word for segment in copy["segments"] for word in segment["words"]):
        word["struck"] = goes or rng.random() < words
        if word["word"].endswith((".", "?", "!")):
            goes = rng.random() < sentences
    return copy


def recut(
    model: wordclock.Model, recording: Recording, whole: Transcript, edit: str
) -> tuple[int, BoundaryErrors]:
    sentences, words, max_pause = EDITS[edit]
    with TemporaryDirectory() as folder:
        path = Path(shutil.copy(recording.path, folder))
        path.with_suffix(".json").write_text(json.dumps(struck(whole, sentences, words)))
        result = wordclock.cut(path, folder, max_pause=max_pause)
        again = model.transcribe(result.media, language=recording.language)
    stated = [word for word in timed_words(result.transcript) if bare(word["word"])]
    return len(result.cuts), boundary_errors(replace(recording, words=stated), timed_words(again))


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    arguments = parse(parser)
    recordings = [each for name in arguments.sets for each in load_set(arguments.data / name, SETS[name])]
    print_header(
        "Model", "Removed", "Cuts", "Kept words", "Found, %", "Others", "Mean, ms", "Within 25 ms, %"
    )
    for name in arguments.models:
        model = wordclock.load_model(name)
        wholes = [model.transcribe(each.path, language=each.language) for each in recordings]
        for edit in EDITS:
            counts, errors = zip(
                *(recut(model, *pair, edit) for pair in zip(recordings, wholes, strict=True)), strict=True
            )
            edges = np.abs(np.concatenate([each.edges for each in errors])).round(6)
            kept, found, others = (
                sum(getattr(each, n) for each in errors) for n in ("expected", "matched", "extra")
            )
            figures = (
                f"{100 * found / kept:.1f}",
                others,
                f"{edges.mean():.1f}",
                f"{100 * (edges <= 25).mean():.1f}",
            )
            print_row(name, edit, sum(counts), kept, *figures)


if __name__ == "__main__":
    main()
