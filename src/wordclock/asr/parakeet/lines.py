"""From the search's tokens to lines of words, timed roughly by the frames at which they were emitted."""

from itertools import pairwise

import numpy as np

from wordclock.asr.parakeet.search import TdtHypothesis
from wordclock.asr.passage import Line
from wordclock.options import Options
from wordclock.text.sentence_ends import ends_sentence, may_be_abbreviation
from wordclock.text.words import has_letters, split_text, token_spans
from wordclock.transcript import Word

LONG_PAUSE = 1.5  # seconds, which end a line even within a sentence
SHORT_PAUSE = 0.3  # seconds, under which "Mt." or "J." is taken to belong to the next word


def lines_of(
    pieces: list[str],
    found: TdtHypothesis,
    frame_seconds: float,
    seconds: float,
    language: str,
    options: Options,
) -> list[Line]:
    """Return a line for each sentence. `pieces` holds the text of each token."""
    if not has_letters(text := "".join(pieces)):
        return []
    texts = split_text(text, language, options)
    firsts, stops = np.array(token_spans(pieces, texts)).T
    # Punctuation is emitted in the pause after its word, so a word ends with its last token that is said.
    said = np.maximum.accumulate(np.arange(len(pieces)) * [piece[-1:].isalnum() for piece in pieces])
    lasts = np.maximum(said[stops - 1], firsts)
    frames = found.frames[firsts], found.frames[lasts] + found.durations[lasts].clip(1)
    starts, ends = (np.array(frames) * frame_seconds).clip(0, seconds)
    ends[:-1] = np.minimum(ends[:-1], starts[1:])
    totals = np.append(0, np.cumsum(np.exp(found.logprobs), dtype=np.float64))
    probabilities = ((totals[stops] - totals[firsts]) / (stops - firsts)).clip(0, 1)
    words: list[Word] = [
        {"word": text, "start": start, "end": end, "probability": probability}
        for text, start, end, probability in zip(
            texts, starts.tolist(), ends.tolist(), probabilities.tolist(), strict=True
        )
    ]
    cuts = [0, *(place for place in range(1, len(words)) if parts_lines(*words[place - 1 : place + 1]))]
    tokens, token_cuts = found.tokens.tolist(), pairwise([0, *firsts[cuts[1:]].tolist(), len(pieces)])
    return [
        Line(tokens[slice(*own)], words[first]["start"], words[stop - 1]["end"], words[first:stop])
        for (first, stop), own in zip(pairwise([*cuts, len(words)]), token_cuts, strict=True)
    ]


def parts_lines(before: Word, after: Word) -> bool:
    if (pause := after["start"] - before["end"]) >= LONG_PAUSE:
        return True
    if (text := before["word"])[-1].isalnum() or after["word"].lstrip()[:1].islower():
        return False
    return ends_sentence(text) and not (may_be_abbreviation(text) and pause < SHORT_PAUSE)
