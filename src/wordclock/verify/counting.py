"""How often a repeated phrase was said. A recogniser loses count, so the acoustic model counts instead."""

from collections.abc import Sequence
from dataclasses import replace

from wordclock.asr.base import Encoded, Recognizer
from wordclock.asr.passage import Line, Passage
from wordclock.text.repeats import Repeat, letters
from wordclock.timing.forced.aligner import text_scores
from wordclock.transcript import Encode, Word

FASTEST = 30  # letters a second; brisk speech has 15
MOST_COPIES = 100


def recounted(
    recognizer: Recognizer, batch: Encoded, passage: Passage, repeats: Sequence[Repeat]
) -> Passage | None:
    """Return the passage with each repeated phrase as often as fits the sound best, if that changes it."""
    best = passage
    for repeat in reversed(repeats):
        most = _most_copies(passage.words, repeat, batch.seconds[passage.slot])
        texts = [with_copies(best, repeat, count, recognizer.tokenize) for count in range(1, most + 1)]
        scores = text_scores(recognizer.backend, batch, texts)
        if (count := 1 + scores.index(max(scores))) != repeat.copies:
            best = texts[count - 1]
    return None if best is passage else best


def _most_copies(words: Sequence[Word], repeat: Repeat, seconds: float) -> int:
    """Return how many copies have room between the words around them. Each count costs a search."""
    start = words[repeat.first - 1]["end"] if repeat.first else 0.0
    end = words[repeat.stop]["start"] if repeat.stop < len(words) else seconds
    length = max(sum(len(letters(word["word"])) for word in words[repeat.first :][: repeat.period]), 3)
    return max(min(int((end - start) * FASTEST / length), MOST_COPIES), repeat.copies + 1)


def with_copies(passage: Passage, repeat: Repeat, count: int, tokenize: Encode) -> Passage:
    """Keep the first copy and the last, with their capitals and stops, and fill in copies of the second."""
    opening = [(word, place == 0, line) for line in passage.lines for place, word in enumerate(line.words)]
    copies = [
        opening[first : first + repeat.period] for first in range(repeat.first, repeat.stop, repeat.period)
    ]
    middle = [copies[min(place, max(len(copies) - 2, 1))] for place in range(1, count - 1)]
    chosen = [copies[0], *middle, copies[-1]][:count]
    lines: list[Line] = []
    for word, opens, line in [
        *opening[: repeat.first],
        *(each for copy in chosen for each in copy),
        *opening[repeat.stop :],
    ]:
        if opens or not lines:
            lines.append(Line([], line.start, line.end, []))
        lines[-1].words.append(word.copy())
    return replace(passage, lines=[Line.of(line.words, line.start, line.end, tokenize) for line in lines])
