"""The error of the times that the editor gives to corrected words, on TIMIT."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
from cases import build_case
from console import new_parser, parse, print_header, print_row
from rapidfuzz.distance import Levenshtein
from recordings import Recording, TimedWord
from scoring import bare
from systems import Run, transcripts

from wordclock.editing.operations import Retime, Typed, rewritten
from wordclock.editing.revision import Revision, editable
from wordclock.formats.readers.whisper_json import as_transcript
from wordclock.web.editor.aligning import BackgroundRetimer
from wordclock.web.editor.sound import DecodedSound

SPACING = 6  # words from one planted fault to the next


def faulty_script(true: list[TimedWord], fault: str) -> str:
    """Return the text with every sixth word left out, or changed for another of the same length."""
    words = [word["word"] for word in true]
    others = {size: cycle(sorted({word for word in words if len(word) == size})) for size in map(len, words)}
    for place in range(2, len(words), SPACING):
        words[place] = "" if fault == "missing" else next(others[len(words[place])])
    return " ".join(filter(None, words))


def corrections(revision: Revision, true: list[TimedWord]) -> Iterator[tuple[int, int, int, int]]:
    """Yield each stretch of words that is wrong, with the true words for it, from the last to the first."""
    found, wanted = ([bare(word["word"]) for word in words] for words in (revision.words, true))
    blocks = Levenshtein.opcodes(found, wanted).as_matching_blocks()
    for before, block in list(zip([None, *blocks], blocks, strict=False))[::-1]:
        first, start = (before.a + before.size, before.b + before.size) if before else (0, 0)
        if start < block.b:
            yield first, block.a, start, block.b


def typed_over(revision: Revision, first: int, stop: int, text: str) -> list[Typed]:
    paragraphs, place = [], 0
    for paragraph in revision.paragraphs:
        texts = []
        for shown in paragraph.texts:
            texts += [f" {text} "] * (place == first) + [shown] * (not first <= place < stop)
            place += 1
        paragraphs.append(Typed("".join(texts), paragraph.speaker))
    return paragraphs


def errors(result: dict, true: list[TimedWord], retime: Retime | None) -> np.ndarray:
    """Make each correction by itself, and return the errors of the new words' edges in ms."""
    revision, found = Revision(editable(as_transcript(result))), []
    for first, stop, start, end in corrections(revision, true):
        text = " ".join(word["word"] for word in true[start:end])
        after = rewritten(revision, typed_over(revision, first, stop, text), retime)
        for word, truth in zip(after.words[first:], true[start:end], strict=False):
            found += word["start"] - truth["start"], word["end"] - truth["end"]
    return 1000 * np.abs(found)


def faulty_transcripts(recording: Recording, model: str, work: Path) -> Iterator[tuple[str, dict]]:
    yield f"{model}'s own errors", transcripts(Run("wordclock", model, [recording]), work)[0]
    for fault in ("wrong", "missing"):
        faulty = replace(recording, text=faulty_script(recording.words, fault))
        yield f"Every sixth word {fault}", transcripts(Run("wordclock", model, [faulty], [], True), work)[0]


def main() -> None:
    arguments = parse(new_parser(__doc__))
    recording = build_case("timit", arguments.data, arguments.work)
    print_header("Transcript", "Words", "Mean, ms", "Median", "Within 25 ms", "Mean without the aligner")
    for model in arguments.models:
        for label, result in faulty_transcripts(recording, model, arguments.work):
            retime = BackgroundRetimer(DecodedSound(recording.path, as_transcript(result)))
            aligned, estimated = (errors(result, recording.words, each) for each in (retime, None))
            figures = aligned.mean(), np.median(aligned), 100 * (aligned <= 25).mean(), estimated.mean()
            print_row(label, len(aligned) // 2, *"{:.1f} {:.1f} {:.0f}% {:.1f}".format(*figures).split())


if __name__ == "__main__":
    main()
