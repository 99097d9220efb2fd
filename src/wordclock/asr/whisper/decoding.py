"""Decode windows, and decode again at a higher temperature those whose text looks wrong."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wordclock.asr.base import Request, compression_ratio
from wordclock.asr.whisper.logit_filters import FilterSettings
from wordclock.asr.whisper.loops import loop_start
from wordclock.asr.whisper.model import Whisper, WhisperBatch
from wordclock.asr.whisper.search import Prompt, Search, Settings
from wordclock.asr.whisper.search_log import Hypothesis
from wordclock.options import Options

WINDOWS_A_TRY = 3  # of a batch, for each try ahead; its five samples then take less memory than a beam search


@dataclass
class Decoded:
    tokens: list[int]  # timestamps too
    logprobs: list[float]
    text: str
    temperature: float
    avg_logprob: float
    compression_ratio: float
    ended: bool  # False if the limit or a loop cut it short
    looped: bool


def search_settings(whisper: Whisper, request: Request, attempt: int) -> Settings:
    options = request.options
    temperature = options.temperatures[attempt]
    filters = FilterSettings(
        tuple(options.suppressed),
        options.suppress_blank,
        not options.without_timestamps,
        options.max_initial_timestamp,
    )
    group = (options.best_of if temperature else options.beam_size) or 1
    limit = min(options.sample_len or whisper.dims.n_text_ctx // 2, whisper.dims.n_text_ctx)
    return Settings(filters, limit, temperature > 0, group, options.patience or 1.0, options.length_penalty)


def search_prompt(whisper: Whisper, request: Request, attempt: int) -> Prompt:
    tokenizer, options = whisper.tokenizer, request.options
    temperature = options.temperatures[attempt]
    tokens = tokenizer.start_sequence(request.language, options.task)
    if options.without_timestamps:
        tokens.append(tokenizer.no_timestamps)
    # A prompt is a common cause of a failure, so the last retries go without.
    if request.prompt and (temperature <= 0.5 or attempt == 0):
        # It gives way to a long prefix, so that a quarter of the decoder is left for the text.
        room = whisper.prompt_room - max(len(request.prefix) - (whisper.prompt_room + 1) // 2, 0)
        tokens = [tokenizer.previous, *request.prompt[-max(room, 1) :], *tokens]
    seed, due = (options.seed, request.seed, attempt), tokenizer.timestamp(request.due_until)
    return Prompt(request.slot, [*tokens, *request.prefix], seed, due, temperature or 1.0)


def summary(whisper: Whisper, found: Hypothesis, temperature: float) -> Decoded:
    tokens, logprobs = found.tokens, found.logprobs
    text, loop = whisper.tokenizer.decode(tokens), None
    ratio, mean = compression_ratio(text.strip()), found.total / (len(tokens) + 1)
    if not found.ended:
        places = np.flatnonzero(np.array(tokens) < whisper.tokenizer.eot)
        if loop := loop_start(np.array(tokens)[places]):
            tokens, logprobs = tokens[: places[loop]], logprobs[: places[loop]]
            text = whisper.tokenizer.decode(tokens)
    return Decoded(tokens, logprobs, text, temperature, mean, ratio, found.ended, bool(loop))


def decode_once(
    whisper: Whisper, batch: WhisperBatch, requests: Sequence[Request], attempts: Sequence[int] = ()
) -> list[Decoded]:
    """Decode each request at one of its temperatures. Those that want the same kind of search share one."""
    alike, attempts = defaultdict(list), attempts or [0] * len(requests)
    for index, request in enumerate(requests):
        alike[search_settings(whisper, request, attempts[index])].append(index)
    results = {}
    for settings, indices in alike.items():
        prompts = [search_prompt(whisper, requests[index], attempts[index]) for index in indices]
        for index, found in zip(indices, Search(whisper, batch, prompts, settings).run(), strict=True):
            results[index] = summary(whisper, found, requests[index].options.temperatures[attempts[index]])
    return [results[index] for index in range(len(requests))]


def repetitive(decoded: Decoded, options: Options) -> bool:
    limit = options.compression_ratio_threshold
    return decoded.looped or (limit is not None and decoded.compression_ratio > limit)


def improbable(decoded: Decoded, options: Options) -> bool:
    return options.logprob_threshold is not None and decoded.avg_logprob < options.logprob_threshold


def silent(decoded: Decoded, request: Request) -> bool:
    """Return whether the model expected no speech, and is unsure of the text that it gave anyway."""
    options = request.options
    expected = (
        options.no_speech_threshold is not None and request.no_speech_prob > options.no_speech_threshold
    )
    return expected and (options.logprob_threshold is None or improbable(decoded, options))


def settled(tries: list[Decoded], request: Request) -> Decoded | None:
    """Return the text to keep, or None if the window is to be tried again."""
    last, options = tries[-1], request.options
    if silent(last, request) or not (repetitive(last, options) or improbable(last, options)):
        return last
    # Speech can be repetitive. A text that ends by itself twice over, the same both times, is no accident.
    if twin := next((one for one in tries[:-1] if one.ended and one.text == last.text), None):
        return twin
    if len(tries) < len(options.temperatures):
        return None
    return max(tries, key=lambda one: (not one.looped, not repetitive(one, options), one.avg_logprob))


def decode(whisper: Whisper, batch: WhisperBatch, requests: Sequence[Request]) -> list[list[Decoded]]:
    """Return each request's tries, with the one to keep first."""
    tries: list[list[Decoded]] = [[] for _ in requests]
    kept: dict[int, Decoded] = {}
    room = min(whisper.backend.pass_size, whisper.engine.batch_size) // WINDOWS_A_TRY
    while waiting := [index for index in range(len(requests)) if index not in kept]:
        # A GPU takes as long over a few rows as over many, so it tries the higher temperatures all at once.
        ahead = max(room // len(waiting), 1) if tries[waiting[0]] else 1
        wanted = [
            (index, attempt)
            for index in waiting
            for attempt in range(len(tries[index]), len(requests[index].options.temperatures))[:ahead]
        ]
        results = decode_once(whisper, batch, [requests[i] for i, _ in wanted], [each for _, each in wanted])
        for (index, _), decoded in zip(wanted, results, strict=True):
            if index not in kept:
                tries[index].append(decoded)
                if choice := settled(tries[index], requests[index]):
                    kept[index] = choice
    return [[kept[i], *(one for one in own if one is not kept[i])] for i, own in enumerate(tries)]
