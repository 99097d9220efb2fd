"""Ask the model how well given words fit a window's sound."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple
from unicodedata import category

import numpy as np

from wordclock.asr.passage import Line, Passage
from wordclock.asr.whisper.model import Batch, Whisper
from wordclock.asr.whisper.teacher_forcing import token_logprobs
from wordclock.text.words import token_spans, token_texts
from wordclock.transcript import Word

# A spoken token is likelier than this even where the model would have written another; one that
# nobody says is left to the model's knowledge of the language, against the sound.
LEAST_SPOKEN_LOGPROB = -3.2
UNEXPLAINED = (
    0.8  # of a spoken text's surprise over silence, at most this share is left when it is recognized
)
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


def word_scores(
    whisper: Whisper, batch: Batch, passages: Sequence[Passage], silent_slot: int | None = None
) -> list[list[Score]]:
    """For every word of every passage.

    Text that runs on past the speech is as likely as it is over silence, which varies with the language
    and the text. Given a silent window, evidence is measured against that.
    """
    recognized = token_logprobs(whisper, batch, passages)
    if silent_slot is None:
        bars = [np.full(len(logprobs), LEAST_SPOKEN_LOGPROB) for logprobs in recognized]
    else:
        unheard = token_logprobs(whisper, batch, [replace(passage, slot=silent_slot) for passage in passages])
        bars = [UNEXPLAINED * np.array(logprobs) for logprobs in unheard]
    return [
        list(_scores(whisper, passage, np.array(logprobs), bar))
        for passage, logprobs, bar in zip(passages, recognized, bars, strict=True)
    ]


def _scores(whisper: Whisper, passage: Passage, logprobs: np.ndarray, bar: np.ndarray) -> Iterator[Score]:
    texts = [text for line in passage.lines for text in token_texts(whisper.tokenizer, line.tokens)]
    # The sound has no say in how a script is punctuated.
    is_sound = [not text or any(category(char)[0] != "P" for char in text) for text in texts]
    evidence, probabilities = np.where(is_sound, logprobs - bar, 0), np.exp(logprobs)
    for first, stop in token_spans(texts, [word["word"] for word in passage.words]):
        yield Score(float(probabilities[first:stop].mean()), float(evidence[first:stop].sum()))
