"""A window's decoded tokens as lines of words, with rough times from the timestamp tokens."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from wordclock.asr.base import Request
from wordclock.asr.passage import Line, estimate_times
from wordclock.asr.whisper.decoding import Decoded
from wordclock.asr.whisper.tokenizer import Tokenizer
from wordclock.text.words import has_letters, split_tokens


def decoded_lines(tokenizer: Tokenizer, request: Request, decoded: Decoded, seconds: float) -> list[Line]:
    options, lines = request.options, []
    language = "en" if options.task == "translate" else request.language
    for first, stop, start, end in stamped_runs(tokenizer, decoded, seconds):
        tokens = decoded.tokens[first:stop]
        words = split_tokens(tokenizer, tokens, decoded.logprobs[first:stop], language, options)
        lines.append(Line(tokens, start, end, words))
        estimate_times(lines[-1])
    return lines


def going_on(request: Request) -> Request:
    """Return the request, made fit to follow its prefix. That has no timestamps, and may be all the text."""
    if not request.prefix:
        return request
    return replace(request, options=request.options.changed(without_timestamps=True, suppress_blank=False))


def prefix_lines(tokenizer: Tokenizer, request: Request, seconds: float) -> list[Line]:
    """Return the prefix as a line of its own, so that the checks judge the new words by themselves."""
    if not (tokens := list(request.prefix)):
        return []
    given = Decoded(tokens, [0.0] * len(tokens), "", 0.0, 0.0, 0.0, ended=True, looped=False)
    return decoded_lines(tokenizer, request, given, seconds)


def stamped_runs(
    tokenizer: Tokenizer, decoded: Decoded, seconds: float
) -> list[tuple[int, int, float, float]]:
    """Return each run of text tokens: its first place, the one after its last, and the times around it."""
    tokens, runs = decoded.tokens, []
    for first, stop in text_runs(tokens, tokenizer.eot):
        closed = stop < len(tokens)
        # Nothing tells how far a text got that was cut short. What it lacks is a hole, and decoded again.
        if has_letters(tokenizer.decode(tokens[first:stop])) and (closed or decoded.ended or decoded.looped):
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
