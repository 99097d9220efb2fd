"""A window's decoded tokens as lines of words, with times that are only estimated so far."""

from collections.abc import Iterator
from itertools import accumulate, groupby

import numpy as np

from wordclock.asr.passage import Line
from wordclock.asr.whisper.decoding import Decoded, Request
from wordclock.asr.whisper.tokenizer import Tokenizer
from wordclock.media.mel import FRAME_RATE
from wordclock.text.words import has_letters, split_tokens
from wordclock.vad.loudness import Loudness
from wordclock.windows.plan import Clip

STAMP_ERROR = 0.3  # seconds
SLOWEST = 0.4  # seconds a character


def decoded_lines(tokenizer: Tokenizer, request: Request, decoded: Decoded, clip: Clip) -> list[Line]:
    options, lines = request.options, []
    language = "en" if options.task == "translate" else request.language
    for first, stop, start, end in stamped_runs(tokenizer, decoded, clip.seconds):
        if not options.word_timestamps:
            start, end = fitted(clip.loudness, start, end)
            # A few words that claim a long stretch would hide the speech that was missed in it.
            end = min(end, start + SLOWEST * len(tokenizer.decode(decoded.tokens[first:stop])))
        tokens = decoded.tokens[first:stop]
        line = Line(
            tokens,
            start,
            end,
            split_tokens(tokenizer, tokens, decoded.logprobs[first:stop], language, options),
        )
        estimate_times(line)
        lines.append(line)
    return lines


def stamped_runs(
    tokenizer: Tokenizer, decoded: Decoded, seconds: float
) -> list[tuple[int, int, float, float]]:
    """Each run of text tokens: its first place, the one after its last, and the times around it."""
    tokens, runs = decoded.tokens, []
    for first, stop in text_runs(tokens, tokenizer.eot):
        closed = stop < len(tokens)
        # Nothing tells how far a text got that was cut short. What it lacks is a hole, and heard again.
        if has_letters(tokenizer.decode(tokens[first:stop])) and (closed or decoded.ended):
            start = min(tokenizer.seconds(tokens[first - 1]), seconds) if first else 0.0
            runs.append(
                (first, stop, start, min(tokenizer.seconds(tokens[stop]), seconds) if closed else seconds)
            )
    return runs


def text_runs(tokens: list[int], eot: int) -> Iterator[tuple[int, int]]:
    first = 0
    for is_text, run in groupby(tokens, eot.__gt__):
        stop = first + len(list(run))
        if is_text:
            yield first, stop
        first = stop


def fitted(loudness: Loudness, start: float, end: float) -> tuple[float, float]:
    """The model's timestamps take in pauses and overshoot them; move each to the edge of a pause close by."""
    pauses = loudness.pauses / FRAME_RATE

    def edge(time: float, side: int) -> float:
        away = np.maximum(pauses[:, 0] - time, time - pauses[:, 1])
        return float(pauses[away.argmin(), side]) if len(away) and away.min() <= STAMP_ERROR else time

    first, last = edge(start, 1), edge(end, 0)
    return (first, last) if last - first >= STAMP_ERROR else (start, end)


def estimate_times(line: Line) -> None:
    """Share the line's time among its words by their length."""
    places = list(accumulate((len(word["word"]) for word in line.words), initial=0))
    pace = (line.end - line.start) / places[-1]
    for word, first, stop in zip(line.words, places, places[1:], strict=False):
        word["start"], word["end"] = line.start + first * pace, line.start + stop * pace
