"""A batch of windows on its way through the encoder and the search."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from wordclock.asr.parakeet.config import ParakeetConfig
from wordclock.asr.parakeet.encoding import EncodedPass, encode_pass, frame_count, packed_passes
from wordclock.asr.parakeet.search import TdtHypothesis, TdtSearch
from wordclock.backends.base import Array, Floats, joined_passes
from wordclock.backends.packed import PackedBackend, PackedOps
from wordclock.transcript import SAMPLE_RATE, Word

STEPS_PER_FRAME = 0.65  # few windows need more: an audiobook takes about 0.45


class ParakeetBatch:
    """The encoder works in the background until the batch is first read."""

    def __init__(
        self, config: ParakeetConfig, backend: PackedBackend, ops: PackedOps, windows: Sequence[Floats]
    ) -> None:
        self.config, self.backend, self.ops = config, backend, ops
        self.seconds = [len(window) / SAMPLE_RATE for window in windows]
        self.words: dict[int, list[Word]] = {}  # by slot, as they were last recognised
        counts = np.array([frame_count(config, window) for window in windows])
        self.spans = np.stack([counts.cumsum() - counts, counts.cumsum()], axis=1)  # each window's rows
        work = partial(encode_pass, config, backend, ops)
        passes = packed_passes(config, windows, backend.rows_at_once)
        self._results: tuple[EncodedPass, list[TdtHypothesis]] | None = None
        self.queued: Callable[[], list[tuple[EncodedPass, TdtSearch]]] | None = None
        if backend.queues_work:  # then the search is queued too, and the host need not wait for its steps
            self.queued = backend.start(lambda groups: self.searched(list(map(work, groups))), [passes])
        else:
            self.passes = backend.start(work, list(passes))

    def searched(self, passes: list[EncodedPass]) -> tuple[EncodedPass, TdtSearch]:
        whole = EncodedPass(*joined_passes(self.backend.xp, passes))
        search = TdtSearch(self.config, self.backend, self.ops, whole.frames, self.spans)
        if self.backend.queues_work:
            search.advance(int(STEPS_PER_FRAME * np.diff(self.spans).max()))
        return whole, search

    @property  # Python 3.11's cached_property would make other batches wait, and keep their turn
    def results(self) -> tuple[EncodedPass, list[TdtHypothesis]]:
        if not self._results:
            whole, search = self.queued()[0] if self.queued else self.searched(self.passes())
            self._results = whole, search.finish()
        return self._results

    @property
    def frames(self) -> Array:
        return self.results[0].frames

    @property
    def power(self) -> Array:
        return self.results[0].power

    @property
    def hypotheses(self) -> list[TdtHypothesis]:
        """Return what the search finds in each window with no hotwords."""
        return self.results[1]
