"""How well `clips --min_score` tells clips with a wrong text from right ones.

One word in twenty of each book is changed, dropped or added. The new words come from the same book, so most
are short and common. A clip is affected if its text is not the book's words in its stretch of sound, whose
times come from aligning the true text.
"""

import argparse
import json
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from recordings import Recording, load_set

import wordclock
from wordclock.editing.clip_plan import plan_clips
from wordclock.options import ClipOptions
from wordclock.text.words import word_key
from wordclock.transcript import Transcript

EDITED = 0.05
KINDS = "changed", "dropped", "added"
THRESHOLDS = 0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95


def books(data: Path, which: str) -> list[Recording]:
    """The score and its default threshold were chosen on five speakers. The figures are of others."""
    if which == "languages":
        readings = [each for code in ("de", "es", "fr", "ru") for each in load_set(data / "languages" / code)]
        return [each for each in readings if len(each.text.split()) >= 8]
    chapters, hard = load_set(data / "chapters"), load_set(data / "hard")
    if which == "tuning":
        return [*chapters[:2], *hard[:4]]
    return [*chapters[2:], *hard[4:], *load_set(data / "ljspeech")]


def spoiled(text: str, seed: str) -> str:
    generator, words, edited = random.Random(seed), text.split(), []
    for word in words:
        other = generator.choice([each for each in words if word_key(each) != word_key(word)])
        kind = generator.choice(KINDS) if generator.random() < EDITED else None
        edited += {None: [word], "changed": [other], "dropped": [], "added": [other, word]}[kind]
    return " ".join(edited)


def aligned(model: wordclock.Model, book: Recording, seed: int | None, work: Path) -> Transcript:
    """Align the true text, or with a seed a spoiled one."""
    if not (path := work / f"{book.language}-{book.path.stem}-{seed}.json").exists():
        text = book.text if seed is None else spoiled(book.text, f"{book.path.stem} {seed}")
        path.write_text(json.dumps(model.align(book.path, text, language=book.language)))
    return json.loads(path.read_text())


def judged(transcript: Transcript, truth: Transcript) -> Iterator[tuple[bool, float, float]]:
    """Yield whether each clip is affected, its score and its length."""
    words = [word for segment in truth["segments"] for word in segment["words"]]
    for clip in plan_clips(transcript, ClipOptions()):
        said = "".join(w["word"] for w in words if clip.start <= (w["start"] + w["end"]) / 2 < clip.end)
        yield word_key(said) != word_key(clip.text), clip.score, clip.end - clip.start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path, help="for one model's transcripts, which later runs reuse")
    parser.add_argument("--model", default="base")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--books", choices=("english", "languages", "tuning"), default="english")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    model, clips, clean, seconds = wordclock.load_model(arguments.model), [], [], 0.0
    for book in books(arguments.data, arguments.books):
        truth = aligned(model, book, None, arguments.work)
        clean += judged(truth, truth)
        seconds += truth["duration"]
        for seed in range(arguments.seeds):
            clips += judged(aligned(model, book, seed, arguments.work), truth)
    counts = Counter(is_affected for is_affected, _, _ in clips)
    print(f"{seconds / 60:.0f} minutes; {counts[True]} affected clips and {counts[False]} others")
    print(
        f"With the true text, {len(clean)} clips hold {sum(c[2] for c in clean) / seconds:.0%} of the time\n"
    )
    print("| `--min_score` | Affected clips rejected | Others kept | Kept with the true text |")
    print("| --- | --- | --- | --- |")
    for least in THRESHOLDS:
        right = Counter(is_affected for is_affected, score, _ in clips if is_affected == (score < least))
        shares = (
            *(right[kind] / counts[kind] for kind in (True, False)),
            sum(c[1] >= least for c in clean) / len(clean),
        )
        print("|", " | ".join([str(least), *(f"{share:.1%}" for share in shares)]), "|")


if __name__ == "__main__":
    main()
