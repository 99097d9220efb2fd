"""Ask the model how well given words fit a window's sound."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple
from unicodedata import category

import numpy as np

from wordclock.asr.base import Encoded, Recognizer, TextScorer, TokenScores
from wordclock.asr.passage import Passage
from wordclock.text.words import token_spans
from wordclock.transcript import Word

# A spoken token is likelier than this even where the model would have written another; one that
# nobody says is left to the model's knowledge of the language, against the sound.
LEAST_SPOKEN_LOGPROB = -3.2
UNEXPLAINED = 0.85  # of a spoken text's surprise over silence, at most this share is left over its sound
FIRST_SURPRISE = 4.5  # allowed once for each run of words: the model did choose otherwise there


class Score(NamedTuple):
    probability: float  # the mean of the word's tokens'
    evidence: float  # log odds that it was said; it adds up over words
    gain: float  # the log of how much likelier it is than over silence, where that was measured


def is_said(scores: Sequence[Score]) -> bool:
    return sum(score.evidence for score in scores) > -FIRST_SURPRISE


def untimed(text: str) -> Word:
    return {"word": text, "start": 0.0, "end": 0.0, "probability": 0.0}


def word_scores(
    recognizer: Recognizer, batch: Encoded, passages: Sequence[Passage], silent_slot: int | None = None
) -> list[list[Score]]:
    """Score every word of every passage.

    Text that runs on past the speech is as likely as it is over silence, which varies with the language
    and the text. Given a silent window, evidence is measured against that.
    """
    assert isinstance(recognizer, TextScorer)
    scored = recognizer.score(batch, passages)
    if silent_slot is None:
        bars = [np.full((2, len(tokens.logprobs)), LEAST_SPOKEN_LOGPROB) for tokens in scored]
    else:
        over_silence = recognizer.score(batch, [replace(passage, slot=silent_slot) for passage in passages])
        bars = [np.outer([UNEXPLAINED, 1], tokens.logprobs) for tokens in over_silence]
    return [list(_scores(*each)) for each in zip(passages, scored, bars, strict=True)]


def _scores(passage: Passage, tokens: TokenScores, bars: np.ndarray) -> Iterator[Score]:
    """`bars` has two rows: the log probabilities from which a token has evidence, and a gain."""
    # The sound has no say in how a script is punctuated.
    is_sound = [not text or any(category(char)[0] != "P" for char in text) for text in tokens.texts]
    margins, probabilities = np.where(is_sound, tokens.logprobs - bars, 0), np.exp(tokens.logprobs)
    for first, stop in token_spans(tokens.texts, [word["word"] for word in passage.words]):
        yield Score(float(probabilities[first:stop].mean()), *margins[:, first:stop].sum(axis=1).tolist())
