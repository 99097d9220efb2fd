"""The classic aligner's rules for turning token times into word times."""

import string
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median

from wordclock.asr.passage import Line
from wordclock.text.unicode_scripts import UNSPACED, uses

UNSPACED_LANGUAGES = {"zh", "yue", "ja", "th", "lo", "my", "km"}
SENTENCE_ENDS = ".。!！?？"
LONGEST_USUAL = 0.7  # seconds
OVERSHOOT = 0.5  # how far a word may reach past its segment's timestamp


@dataclass
class WordTiming:
    """A word, or a mark that is yet to join one."""

    word: str
    tokens: list[int]
    start: float
    end: float
    probability: float


def group_tokens(
    tokens: Sequence[int],
    texts: Sequence[str],
    times: Sequence[float],
    probabilities: Sequence[float] | None,
    language: str,
) -> list[WordTiming]:
    """Tokens joined up to each space or mark. `times` holds every token's start, then the last one's end."""
    cuts, waiting = [0], 0  # a character that is split over tokens begins with the first of them
    for index, text in enumerate(texts):
        if text:
            begins = text[0] == " " or text.strip() in string.punctuation or uses(UNSPACED, text[0])
            if waiting and (begins or language in UNSPACED_LANGUAGES) and texts[waiting - 1] != " ":
                cuts.append(waiting)
            waiting = index + 1
    return [
        WordTiming(
            "".join(texts[a:b]),
            list(tokens[a:b]),
            times[a],
            times[b],
            fmean(probabilities[a:b]) if probabilities else 0.0,
        )
        for a, b in pairwise([*cuts, len(tokens)])
        if a < b
    ]


def usual_length(alignment: Sequence[WordTiming]) -> float:
    lengths = [timing.end - timing.start for timing in alignment if timing.end != timing.start]
    return min(LONGEST_USUAL, median(lengths)) if lengths else 0.0


def trim_sentence_ends(alignment: Sequence[WordTiming], usual: float) -> None:
    """The pause between sentences falls to the full stop or to the next word; cut both short."""
    for before, timing in pairwise(alignment):
        if timing.end - timing.start > 2 * usual:
            if timing.word in SENTENCE_ENDS:
                timing.end = timing.start + 2 * usual
            elif before.word in SENTENCE_ENDS:
                timing.start = timing.end - 2 * usual


def merge_punctuations(alignment: Sequence[WordTiming], prepended: str, appended: str) -> None:
    """Give each mark's text and tokens to its word, which keeps its own times. The mark is left empty."""
    host = None
    for timing in reversed(alignment):
        if host and timing.word.startswith(" ") and timing.word.strip() in prepended:
            host.word, host.tokens = timing.word + host.word, timing.tokens + host.tokens
            timing.word, timing.tokens = "", []
        else:
            host = timing
    host = None
    for timing in alignment:
        if host and not host.word.endswith(" ") and timing.word in appended:
            host.word, host.tokens = host.word + timing.word, host.tokens + timing.tokens
            timing.word, timing.tokens = "", []
        else:
            host = timing


def trim_lines(lines: Sequence[Line], usual: float, last_speech: float) -> None:
    """Pull in the overlong words at each segment's edges, and fit the segment to its words."""
    for line in lines:
        if line.words:
            if line.words[0]["end"] - last_speech > 4 * usual:
                _trim_after_pause(line, 2 * usual)
            _agree_on_edges(line, usual)
            last_speech = line.end


def _trim_after_pause(line: Line, longest: float) -> None:
    first, second = line.words[0], line.words[:2][-1]
    if first["end"] - first["start"] > longest or second["end"] - first["start"] > 2 * longest:
        if second is not first and second["end"] - second["start"] > longest:
            first["end"] = second["start"] = max(second["end"] / 2, second["end"] - longest)
        first["start"] = max(0.0, first["end"] - longest)


def _agree_on_edges(line: Line, usual: float) -> None:
    first, last = line.words[0], line.words[-1]
    if first["start"] < line.start - OVERSHOOT and line.start < first["end"]:
        first["start"] = max(0.0, min(line.start, first["end"] - usual))
    else:
        line.start = first["start"]
    if last["start"] < line.end and line.end + OVERSHOOT < last["end"]:
        last["end"] = max(line.end, last["start"] + usual)
    else:
        line.end = last["end"]
