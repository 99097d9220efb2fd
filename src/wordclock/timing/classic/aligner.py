"""The classic aligner: openai-whisper's word times, for a whole batch of windows at once."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from wordclock.asr.passage import Line, Passage
from wordclock.asr.whisper.alignment_heads import chosen_heads
from wordclock.asr.whisper.model import Whisper, WhisperBatch
from wordclock.asr.whisper.teacher_forcing import forced_passes
from wordclock.backends.base import Array, Backend
from wordclock.options import Options
from wordclock.text.words import token_texts
from wordclock.timing.classic.dtw import dtw_batch
from wordclock.timing.classic.median import median_filter_batch
from wordclock.timing.classic.trimming import (
    WordTiming,
    group_tokens,
    merge_punctuations,
    trim_lines,
    trim_sentence_ends,
    usual_length,
)
from wordclock.transcript import Word

FRAME = 0.02  # seconds
SPOKEN_MARK = re.compile("[%‰&#@]")


def align(whisper: Whisper, batch: WhisperBatch, passages: Sequence[Passage]) -> None:
    """Fill in the times of every word, and fit each line to its words."""
    alike = defaultdict(list)
    for passage in passages:
        if passage.words:
            options = passage.options
            alike[options.alignment_heads, options.medfilt_width, options.qk_scale].append(passage)
    for group in alike.values():
        for passage, times in zip(group, token_times(whisper, batch, group), strict=True):
            _time_words(whisper, passage, times)


def token_times(whisper: Whisper, batch: WhisperBatch, passages: Sequence[Passage]) -> list[list[float]]:
    """For each passage, its tokens' starts and then the last one's end.

    The passages share the first one's heads, filter width and scale.
    """
    options = passages[0].options
    heads = options.head_pairs or whisper.alignment_heads or chosen_heads(whisper)
    results: list[list[float]] = [[] for _ in passages]
    for parts, forced in forced_passes(whisper, batch, passages, heads, scored=False):
        lengths = [len(part.tokens) for part in parts]
        frames = [max(1, int(batch.seconds[part.slot] / FRAME + 1e-6)) for part in parts]
        entries = _entry_frames(
            whisper.backend, forced.attention, lengths, frames, parts[0].first_row, options
        )
        for part, row in zip(parts, entries, strict=True):
            times, own = results[part.owner], row[: len(part.tokens) - part.first_row - 1] * FRAME
            times += (np.maximum(own[1:], times[-1]) if times else own).tolist()
    return results


def _entry_frames(
    backend: Backend, logits: Array, lengths: list[int], frames: list[int], skipped: int, options: Options
) -> np.ndarray:
    """The frame at which each token begins: (windows, heads, tokens, frames) -> (windows, tokens)."""
    xp = backend.xp
    logits = logits[:, :, : max(lengths), : max(frames)]
    windows, heads, rows, columns = logits.shape
    has_audio = backend.array(np.arange(columns) < np.array(frames)[:, None])[:, None, None, :]
    weights = backend.softmax(xp.where(has_audio, logits * options.qk_scale, -np.inf))
    present = np.arange(rows) < np.array(lengths)[:, None]
    share = backend.array((present / np.array(lengths)[:, None]).astype(np.float32))[:, None, None, :]
    weights = xp.where(backend.array(present)[:, None, :, None], weights, 0.0)
    weights -= share @ weights  # each frame is standardised over the tokens
    weights /= xp.sqrt(share @ (weights * weights)) + 1e-30
    widths = backend.array(np.array(frames))
    flat = weights.reshape(windows, heads * rows, columns)
    smooth = backend.kernel(median_filter_batch)(flat, widths, options.medfilt_width)
    costs = -smooth.reshape(logits.shape)[:, :, skipped:-1].mean(axis=1)
    heights = backend.array(np.array(lengths) - skipped - 1)
    return backend.host(backend.kernel(dtw_batch)(costs, heights, widths))


def _time_words(whisper: Whisper, passage: Passage, times: list[float]) -> None:
    edges = accumulate((len(line.tokens) for line in passage.lines), initial=0)
    by_line = []
    for line, (first, stop) in zip(passage.lines, pairwise(edges), strict=True):
        texts = token_texts(whisper.tokenizer, line.tokens)
        by_line.append(group_tokens(line.tokens, texts, times[first : stop + 1], None, passage.language))
    alignment = [timing for timings in by_line for timing in timings]
    usual = usual_length(alignment)
    trim_sentence_ends(alignment, usual)
    for line, timings in zip(passage.lines, by_line, strict=True):
        merge_punctuations(timings, passage.options.prepend_punctuations, passage.options.append_punctuations)
        spread_over_words([timing for timing in timings if timing.word], line)
    trim_lines(passage.lines, usual, 0.0)


def spread_over_words(timings: Sequence[WordTiming], line: Line) -> None:
    """A written word may hold several timings (3.14, U.S.), or share one with its neighbour (我们今天)."""
    edges = list(accumulate((len(timing.word) for timing in timings), initial=0))
    places = accumulate((len(word["word"]) for word in line.words), initial=0)
    for word, (first, stop) in zip(line.words, pairwise(places), strict=True):
        held = range(bisect_right(edges, first) - 1, bisect_left(edges, stop))
        if len(held) > 1:
            held = _without_silent_marks(timings, held)
        _set_times(
            word, timings[held[0]], first - edges[held[0]], timings[held[-1]], edges[held[-1] + 1] - stop
        )


def _without_silent_marks(timings: Sequence[WordTiming], held: range) -> range:
    """Marks such as "..." hold the pause beside a word; "$" and "%" are said."""
    said = [
        index
        for index in held
        if SPOKEN_MARK.search(timings[index].word)
        or any(unicodedata.category(char)[0] in "LMNS" for char in timings[index].word)
    ]
    return range(said[0], said[-1] + 1) if said else held


def _set_times(word: Word, first: WordTiming, before: int, last: WordTiming, after: int) -> None:
    """`before` and `after` count the characters of the first and last timing that are other words'."""
    word["start"] = first.start + (first.end - first.start) * max(before, 0) / len(first.word)
    word["end"] = last.end - (last.end - last.start) * max(after, 0) / len(last.word)
