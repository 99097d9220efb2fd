"""Parakeet behind the Recognizer protocol."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

from wordclock.asr.base import LanguageId, Pronunciation, Recognition, Request, TokenScores, compression_ratio
from wordclock.asr.checkpoints import ModelFolder
from wordclock.asr.parakeet import network, unsupported
from wordclock.asr.parakeet.anchors import Places, places_of, sound_bumps, sound_maps
from wordclock.asr.parakeet.batch import ParakeetBatch
from wordclock.asr.parakeet.boosting import Boosts, boosts_of, spellings
from wordclock.asr.parakeet.checkpoint import read_checkpoint
from wordclock.asr.parakeet.encoding import front_end
from wordclock.asr.parakeet.language_id import TextLanguages
from wordclock.asr.parakeet.lines import lines_of
from wordclock.asr.parakeet.scoring import given_text, token_scores
from wordclock.asr.parakeet.search import TdtHypothesis, TdtSearch
from wordclock.asr.parakeet.unknown_language import language_notices
from wordclock.asr.passage import Line, Passage
from wordclock.asr.sample import sample_speech
from wordclock.backends.base import Array, Floats
from wordclock.backends.packed import PackedBackend, PackedOps, Sequences
from wordclock.options import Options

WINDOW_BYTES = 120e6  # on a GPU: two batches' spectra, the encoder's layers, and the aligner


class ParakeetRecognizer:
    """Each `batch` is a ParakeetBatch that its own `encode` returned."""

    overlaps = True
    has_other_texts = False
    default_language: str | None = None
    prompt_room = 2000  # all for hotwords, whose trie grows with the square of their tokens

    def __init__(self, folder: ModelFolder, backend: PackedBackend) -> None:
        self.name, self.revision, self.backend = folder.name, folder.revision, backend
        self.config, self.tokenizer, self.languages, self.weights = read_checkpoint(folder)
        self.text_languages = TextLanguages(self.languages, folder.prepared)
        self.boosts = lru_cache(maxsize=4)(self.boosts_of)
        self.ops = backend.load_layers(self.weights, folder.prepared, self.run_sample)
        if backend.queues_work:
            self.warm_up()
        self.batch_size = backend.windows_at_once(WINDOW_BYTES)

    def run_sample(self, ops: PackedOps) -> None:
        x, _ = front_end(self.config, self.backend, self.backend.ops(self.weights), [sample_speech()])
        network.conformer(self.config, ops, x, Sequences.of(self.backend, [len(x)]))

    def warm_up(self) -> None:
        """Weights go to a GPU as they are used. If they do not fit, say so before any audio is read."""
        with self.backend.working():
            self.identify_languages(self.encode([sample_speech()]), 0)
            self.backend.save_weights()

    def check_options(self, options: Options) -> None:
        unsupported.check_options(self.name, options)

    def tokenize(self, text: str) -> list[int]:
        return self.tokenizer.encode(text)

    def segment_tokens(self, line: Line, options: Options) -> list[int]:
        return line.tokens

    def encode(self, windows: Sequence[Floats], dithered: Collection[int] = ()) -> ParakeetBatch:
        return ParakeetBatch(self.config, self.backend, self.ops, windows)

    def pieces(self, found: TdtHypothesis) -> list[str]:
        return list(map(self.tokenizer.texts.__getitem__, found.tokens.tolist()))

    def identify_languages(self, batch: Any, stretches: int) -> list[LanguageId]:
        self.text_languages.load()  # the first time, while the encoder works
        return [
            self.text_languages.identify(self.pieces(found), found, stop - first, stretches)
            for found, (first, stop) in zip(batch.hypotheses, batch.spans, strict=True)
        ]

    def transcribe(self, batch: Any, requests: Sequence[Request]) -> list[Recognition]:
        """Windows with hotwords are searched again, since their language is read from the plain search."""
        found, by_hotwords = dict(enumerate(batch.hypotheses)), defaultdict[tuple[int, ...], list[int]](list)
        for request in requests:
            if request.prompt:
                by_hotwords[tuple(request.prompt)].append(request.slot)
        for prompt, slots in by_hotwords.items():
            spans, boosts = batch.spans[slots], self.boosts(prompt)
            search = TdtSearch(self.config, self.backend, self.ops, batch.frames, spans, boosts)
            found.update(zip(slots, search.finish(), strict=True))
        return [self.recognition(batch, request, found[request.slot]) for request in requests]

    def boosts_of(self, prompt: tuple[int, ...]) -> Boosts:
        hotwords = spellings("".join(self.tokenizer.texts[token] for token in prompt))
        return boosts_of(map(self.tokenize, hotwords), self.config.vocabulary, self.config.blank)

    def recognition(self, batch: ParakeetBatch, request: Request, found: TdtHypothesis) -> Recognition:
        pieces, seconds = self.pieces(found), batch.seconds[request.slot]
        lines = lines_of(pieces, found, self.config.frame_seconds, seconds, request.language, request.options)
        batch.words[request.slot] = [word for line in lines for word in line.words]
        mean, ratio = float(found.logprobs.sum()) / max(len(pieces), 1), compression_ratio("".join(pieces))
        notices = language_notices(self.name, lines, found.logprobs)
        return Recognition(lines, request.language, mean, ratio, ended=found.ended, notices=notices)

    def places(self, batch: ParakeetBatch, passage: Passage) -> Places:
        if (slot := passage.slot) not in batch.words:
            self.transcribe(batch, [Request(slot, passage.language, passage.options, [])])
        return places_of(passage.words, batch.words[slot], batch.seconds[slot])

    def anchors(
        self, batch: Any, passages: Sequence[Passage], words: Sequence[Sequence[Pronunciation]]
    ) -> Array:
        bumps = [
            sound_bumps(self.places(batch, each), own) for each, own in zip(passages, words, strict=True)
        ]
        return sound_maps(self.backend, bumps)

    def score(self, batch: Any, passages: Sequence[Passage]) -> list[TokenScores]:
        texts = [
            given_text(
                self.config, self.tokenizer, each.words, self.places(batch, each), batch.spans[each.slot]
            )
            for each in passages
        ]
        return token_scores(self.config, self.backend, self.ops, batch.frames, texts) if texts else []

    def shrink(self, batch_size: int) -> None:
        pass  # nothing is kept from one batch to the next
