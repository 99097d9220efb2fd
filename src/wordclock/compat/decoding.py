"""Detect the language of 30 s of mel, or decode it, under openai-whisper's names."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import nan
from typing import Any, Protocol

import numpy as np

from wordclock.asr.base import Request
from wordclock.asr.language_choice import LanguageChoice
from wordclock.asr.whisper.decoding import decode_once
from wordclock.asr.whisper.language_id import identify_languages
from wordclock.asr.whisper.model import WhisperBatch
from wordclock.asr.whisper.recognizer import WhisperRecognizer
from wordclock.backends.base import Floats
from wordclock.compat.audio import CHUNK_LENGTH, N_FRAMES, on_host
from wordclock.errors import UsageError
from wordclock.options import Options


class Loaded(Protocol):
    @property
    def whisper(self) -> WhisperRecognizer: ...


@dataclass(frozen=True)
class DecodingOptions:
    """One try, with no fallback. Apart from `prompt` and `prefix`, these mean what they do in `Options`."""

    task: str = Options.task  # or "lang_id", for the language alone
    language: str | None = None
    temperature: float = 0.0
    sample_len: int | None = None
    best_of: int | None = None
    beam_size: int | None = None
    patience: float | None = None
    length_penalty: float | None = None
    prompt: str | Sequence[int] | None = None  # what the window is taken to follow
    prefix: str | Sequence[int] | None = None  # what it is taken to begin with
    suppress_tokens: str | Iterable[int] | None = Options.suppress_tokens
    suppress_blank: bool = True
    without_timestamps: bool = False
    max_initial_timestamp: float | None = Options.max_initial_timestamp
    fp16: bool = True


@dataclass(frozen=True)
class DecodingResult:
    language: str
    language_probs: dict[str, float] | None = None  # where the language was detected
    tokens: list[int] = field(default_factory=list)
    text: str = ""
    avg_logprob: float = nan
    no_speech_prob: float = nan
    temperature: float = nan
    compression_ratio: float = nan


def detect_language(model: Loaded, mel: Any, tokenizer: Any = None) -> tuple[Any, Any]:
    """Return the likeliest language's token and each one's probability; for a batch, an array and a list."""
    known = model.whisper.tokenizer.languages
    if not model.whisper.tokenizer.multilingual:
        raise UsageError(f"{model.whisper.checkpoint.name} knows only English, so it detects no language")
    found = decode(model, mel, task="lang_id")
    if isinstance(found, DecodingResult):
        return np.int64(known[found.language]), found.language_probs
    return np.array([known[one.language] for one in found]), [one.language_probs for one in found]


def decode(model: Loaded, mel: Any, options: DecodingOptions | None = None, **changes: Any) -> Any:
    """Return a `DecodingResult` for a mel of (bands, 3000), or a list of them for (windows, bands, 3000)."""
    whisper, chosen = model.whisper, replace(options or DecodingOptions(), **changes)
    given = np.asarray(on_host(mel), np.float32)
    if given.ndim > 3 or given.shape[-2:] != (whisper.dims.n_mels, N_FRAMES):
        raise UsageError(
            f"the mel must have the shape {whisper.dims.n_mels, N_FRAMES}, not {given.shape}; "
            "use pad_or_trim, and n_mels=model.dims.n_mels"
        )
    windows = given.reshape(-1, *given.shape[-2:])
    with whisper.backend.working():
        results = [one for batch in _encoded(whisper, windows) for one in _decoded(whisper, batch, chosen)]
    return results[0] if given.ndim == 2 else results


def _encoded(whisper: WhisperRecognizer, windows: Floats) -> Iterator[WhisperBatch]:
    for first in range(0, len(windows), whisper.batch_size):
        frames = np.ascontiguousarray(windows[first : first + whisper.batch_size].swapaxes(1, 2))
        yield whisper.encode_mel(whisper.backend.array(frames), [CHUNK_LENGTH] * len(frames))


def _decoded(
    whisper: WhisperRecognizer, batch: WhisperBatch, chosen: DecodingOptions
) -> list[DecodingResult]:
    only_language = chosen.task == "lang_id"
    options = Options() if only_language else Options.pick(vars(chosen))
    whisper.check_options(options)
    choice, results = LanguageChoice(whisper, options), []
    for seen in identify_languages(whisper, batch, range(len(batch.seconds))):
        language, *_ = choice.candidates(seen, Counter())
        by_code = dict(zip(choice.allowed, choice.probabilities(seen).tolist(), strict=True))
        probabilities = by_code if len(by_code) > 1 else None
        results.append(DecodingResult(language, probabilities, no_speech_prob=seen.no_speech_prob))
    if only_language:
        return results
    prompt = _tokens(whisper, chosen.prompt)
    # Half of the room, so that a full prompt and a full prefix still leave some for the text.
    prefix = _tokens(whisper, chosen.prefix)[-whisper.prompt_room // (2 if prompt else 1) :]
    requests = [
        Request(slot, result.language, options, prompt, prefix=prefix) for slot, result in enumerate(results)
    ]
    return [
        replace(
            result,
            tokens=found.tokens,
            text=found.text.strip(),
            avg_logprob=found.avg_logprob,
            temperature=found.temperature,
            compression_ratio=found.compression_ratio,
        )
        for result, found in zip(results, decode_once(whisper, batch, requests), strict=True)
    ]


def _tokens(whisper: WhisperRecognizer, text: str | Sequence[int] | None) -> list[int]:
    if isinstance(text, str):
        return whisper.tokenizer.encode(f" {text.strip()}") if text else []
    tokens = [] if text is None else list(map(int, text))
    if not all(0 <= token < whisper.dims.n_vocab for token in tokens):
        raise UsageError(
            f"the tokens of a prompt or prefix must lie below this model's {whisper.dims.n_vocab}"
        )
    return tokens
