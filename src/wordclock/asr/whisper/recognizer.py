"""Whisper behind the Recognizer protocol."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from wordclock.asr.base import LanguageId, Pronunciation, Recognition, Request, TokenScores
from wordclock.asr.passage import Line, Passage
from wordclock.asr.whisper.alignment_heads import chosen_heads
from wordclock.asr.whisper.anchors import sound_maps
from wordclock.asr.whisper.checkpoint import Checkpoint
from wordclock.asr.whisper.decoding import Decoded, decode, silent
from wordclock.asr.whisper.language_id import identify_languages
from wordclock.asr.whisper.model import Whisper
from wordclock.asr.whisper.names import MODELS
from wordclock.asr.whisper.punctuation import is_turbo, with_punctuated_prompts
from wordclock.asr.whisper.spelling import spell
from wordclock.asr.whisper.teacher_forcing import token_logprobs
from wordclock.asr.whisper.timestamps import decoded_lines, going_on, prefix_lines
from wordclock.backends.base import Array
from wordclock.backends.encoder_decoder import EncoderDecoderBackend
from wordclock.errors import UsageError
from wordclock.options import Options
from wordclock.text.words import token_texts

log = logging.getLogger("wordclock")

TURBO_LAYERS = 32, 4  # of its encoder and its decoder


@cache
def warn_of_turbo(name: str) -> None:
    log.warning("%s has turbo's shape; unless it was fine-tuned to translate, the text is not English", name)


class WhisperRecognizer(Whisper):
    """Each `batch` is a WhisperBatch that its own `encode` returned."""

    has_other_texts = True

    def __init__(self, checkpoint: Checkpoint, backend: EncoderDecoderBackend) -> None:
        super().__init__(checkpoint, backend)
        self.name, self.revision = checkpoint.name, checkpoint.revision
        self.languages, self.default_language = list(self.tokenizer.languages), checkpoint.language
        self.batch_size, self.overlaps = self.engine.batch_size, self.engine.overlaps
        self.drops_punctuation = is_turbo(checkpoint)
        if backend.device != "cpu":  # later, a second batch would keep its turn while it waited for them
            with backend.working():
                chosen_heads(self)

    def check_options(self, options: Options) -> None:
        layers, heads = self.dims.n_text_layer, self.dims.n_text_head
        if options.task == "translate" and (len(self.languages) == 1 or self.name == MODELS["turbo"]):
            raise UsageError(
                f"{self.name} was not trained to translate; use a model such as large-v3, medium or small"
            )
        if options.task == "translate" and (self.dims.n_audio_layer, layers) == TURBO_LAYERS:
            warn_of_turbo(self.name)
        if options.head_pairs and not self.has_heads(options.head_pairs):
            raise UsageError(f"alignment_heads must lie within this model's {layers} layers of {heads} heads")

    def tokenize(self, text: str) -> list[int]:
        return self.tokenizer.encode(text)

    def segment_tokens(self, line: Line, options: Options) -> list[int]:
        stamp = self.tokenizer.timestamp
        return (
            line.tokens if options.without_timestamps else [stamp(line.start), *line.tokens, stamp(line.end)]
        )

    def identify_languages(self, batch: Any, stretches: int) -> list[LanguageId]:
        return identify_languages(self, batch, range(len(batch.seconds)), stretches)

    def transcribe(self, batch: Any, requests: Sequence[Request]) -> list[Recognition]:
        recognitions, requests = [], list(map(going_on, requests))
        if not self.tokenizer.added.has_timestamps:
            requests = [replace(r, options=r.options.changed(without_timestamps=True)) for r in requests]
        if self.drops_punctuation:
            requests = with_punctuated_prompts(self, batch, requests)
        for request, tries in zip(requests, decode(self, batch, requests), strict=True):
            kept, *others = (self.recognition(request, text, batch.seconds[request.slot]) for text in tries)
            recognitions.append(replace(kept, others=others))
        return recognitions

    def recognition(self, request: Request, text: Decoded, seconds: float) -> Recognition:
        lines = prefix_lines(self.tokenizer, request, seconds) + decoded_lines(
            self.tokenizer, request, text, seconds
        )
        figures = text.avg_logprob, text.compression_ratio, text.temperature, text.ended, text.looped
        return Recognition(lines, request.language, *figures, silent(text, request))

    def anchors(
        self, batch: Any, passages: Sequence[Passage], words: Sequence[Sequence[Pronunciation]]
    ) -> Array:
        spellings = [
            spell(self.tokenizer, passage, own, self.dims.n_text_ctx)
            for passage, own in zip(passages, words, strict=True)
        ]
        return sound_maps(self, batch, [passage.slot for passage in passages], spellings, chosen_heads(self))

    def score(self, batch: Any, passages: Sequence[Passage]) -> list[TokenScores]:
        return [
            TokenScores(
                [text for line in passage.lines for text in token_texts(self.tokenizer, line.tokens)], own
            )
            for passage, own in zip(passages, token_logprobs(self, batch, passages), strict=True)
        ]

    def shrink(self, batch_size: int) -> None:
        self.engine.shrink(batch_size)
