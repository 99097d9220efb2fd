"""Warnings for text that is kept although it may be wrong."""

from collections.abc import Sequence
from itertools import groupby
from statistics import fmean

from wordclock.asr.passage import Line, Passage
from wordclock.text.languages import LANGUAGES
from wordclock.transcript import Notice

DOUBTFUL_LINE = 0.5  # its words' mean fit score
SURE_LANGUAGE = 0.75  # probability
UNSURE = "the language seems to be {}, but that is unsure; name it if you know it"
DOUBTFUL = "the text does not fit the sound well, so check it"


def notices(passage: Passage, language_prob: float, models_own: Sequence[Notice]) -> list[Notice]:
    """Return the warnings for a window. The model's own come first, if any of their words were kept."""
    words = passage.words
    if kept := [n for n in models_own if any(w["start"] < n["end"] and n["start"] < w["end"] for w in words)]:
        return kept
    if words and language_prob < SURE_LANGUAGE:
        message = UNSURE.format(LANGUAGES[passage.language].title())
        return [Notice(kind="language", start=words[0]["start"], end=words[-1]["end"], message=message)]
    if passage.options.task == "translate":  # no word of it is what was said
        return []
    runs = (list(lines) for is_doubtful, lines in groupby(passage.lines, _is_doubtful) if is_doubtful)
    return [
        Notice(
            kind="doubtful", start=run[0].words[0]["start"], end=run[-1].words[-1]["end"], message=DOUBTFUL
        )
        for run in runs
    ]


def _is_doubtful(line: Line) -> bool:
    return fmean(word["score"] for word in line.words) < DOUBTFUL_LINE
