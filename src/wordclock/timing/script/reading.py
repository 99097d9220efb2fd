"""Ask the model how well given words fit a window's sound."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from wordclock.timing.forcing import token_logprobs
from wordclock.timing.passage import Line, Passage
from wordclock.timing.words import token_spans, token_texts
from wordclock.transcript import Word
from wordclock.whisper.model import Batch, Whisper

# A spoken token is likelier than this even where the model would have written another; one that
# nobody says is left to the model's knowledge of the language, against the sound.
CHANCE = -3.2
FIRST_SURPRISE = 4.5  # allowed once for each run of words: the model did choose otherwise there


class Score(NamedTuple):
    probability: float  # the mean of the word's tokens'
    evidence: float  # log odds that it was said; it adds up over words


def is_said(scores: Sequence[Score]) -> bool:
    return sum(score.evidence for score in scores) > -FIRST_SURPRISE


def untimed(text: str) -> Word:
    return {"word": text, "start": 0.0, "end": 0.0, "probability": 0.0}


def line_of(whisper: Whisper, words: list[Word], start: float, end: float) -> Line:
    return Line(whisper.tokenizer.encode("".join(word["word"] for word in words)), start, end, words)


def word_scores(whisper: Whisper, batch: Batch, passages: Sequence[Passage]) -> list[list[Score]]:
    """For every word of every passage."""
    results = []
    for passage, logprobs in zip(passages, token_logprobs(whisper, batch, passages), strict=True):
        scores, remaining = [], iter(logprobs)
        for line in passage.lines:
            own = np.array(list(islice(remaining, len(line.tokens))))
            texts = token_texts(whisper.tokenizer, line.tokens)
            # The sound has no say in how a script is punctuated.
            evidence = np.where([not text or any(map(str.isalnum, text)) for text in texts], own - CHANCE, 0)
            for first, stop in token_spans(texts, [word["word"] for word in line.words]):
                scores.append(Score(float(np.exp(own[first:stop]).mean()), float(evidence[first:stop].sum())))
        results.append(scores)
    return results
