"""The classic aligner for one window, under openai-whisper's names and signatures."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wordclock.asr.passage import Line, Passage
from wordclock.asr.whisper.teacher_forcing import token_logprobs
from wordclock.media.mel import FRAME_RATE
from wordclock.options import Options
from wordclock.text.words import token_texts
from wordclock.timing.classic.aligner import token_times
from wordclock.timing.classic.trimming import (
    WordTiming,
    group_tokens,
    merge_punctuations,
    trim_lines,
    trim_sentence_ends,
    usual_length,
)
from wordclock.transcript import Word


def find_alignment(
    model: Any,
    tokenizer: Any,
    text_tokens: list[int],
    mel: ArrayLike,
    num_frames: int,
    *,
    medfilt_width: int = Options.medfilt_width,
    qk_scale: float = Options.qk_scale,
) -> list[WordTiming]:
    """Return words and marks with untrimmed times, in a (bands, 3000) mel with `num_frames` of audio.

    `tokenizer` only names the language and the task; without them, English is transcribed.
    """
    if not text_tokens:
        return []
    whisper = model.whisper
    language = getattr(tokenizer, "language", None) or "en"
    task = getattr(tokenizer, "task", None) or Options.task
    options = Options(task=task, medfilt_width=medfilt_width, qk_scale=qk_scale)
    frames = np.ascontiguousarray(np.asarray(mel, np.float32).T[None])
    passage = Passage(0, language, options, [Line(list(text_tokens), 0.0, 0.0, [])])
    with whisper.backend.working():
        batch = whisper.encode_mel(whisper.backend.array(frames), [num_frames / FRAME_RATE])
        [times], [logprobs] = (
            token_times(whisper, batch, [passage]),
            token_logprobs(whisper, batch, [passage]),
        )
    texts = token_texts(whisper.tokenizer, text_tokens)
    return group_tokens(text_tokens, texts, times, list(map(math.exp, logprobs)), language)


def add_word_timestamps(
    *,
    segments: list[dict[str, Any]],
    model: Any,
    tokenizer: Any,
    mel: ArrayLike,
    num_frames: int,
    prepend_punctuations: str = Options.prepend_punctuations,
    append_punctuations: str = Options.append_punctuations,
    last_speech_timestamp: float,
    **kwargs: Any,
) -> None:
    """Give one window's segments their "words", and fit their start and end to them."""
    eot = model.whisper.tokenizer.eot
    lines = [
        Line([t for t in each["tokens"] if t < eot], each["start"], each["end"], []) for each in segments
    ]
    tokens = [token for line in lines for token in line.tokens]
    alignment = find_alignment(model, tokenizer, tokens, mel, num_frames, **kwargs)
    usual = usual_length(alignment)
    trim_sentence_ends(alignment, usual)
    merge_punctuations(alignment, prepend_punctuations, append_punctuations)
    waiting = [timing for timing in reversed(alignment) if timing.word]
    for line, segment in zip(lines, segments, strict=True):
        room = len(line.tokens)
        while waiting and room > 0:
            room -= len(waiting[-1].tokens)
            line.words.append(_word(waiting.pop(), segment["seek"] / FRAME_RATE))
    trim_lines(lines, usual, last_speech_timestamp)
    for line, segment in zip(lines, segments, strict=True):
        segment.update(start=line.start, end=line.end, words=line.words)


def _word(timing: WordTiming, offset: float) -> Word:
    start, end = offset + timing.start, offset + timing.end
    return {"word": timing.word, "start": start, "end": end, "probability": timing.probability}
