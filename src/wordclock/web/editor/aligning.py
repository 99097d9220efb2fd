"""The aligner, made ready in the background while the page opens."""

from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from wordclock.editing.draft import Token
from wordclock.terminal import log
from wordclock.transcript import SAMPLE_RATE, Word
from wordclock.web.editor.sound import DecodedSound

if TYPE_CHECKING:
    from wordclock.editing.forced_times import Retimer

LONGEST_WAIT = 20.0  # seconds for the kernels, which are compiled on their first use on a machine


class BackgroundRetimer:
    """All of its work is on one thread, since the CPU's kernels keep threads of their own for each caller."""

    def __init__(self, sound: DecodedSound) -> None:
        self._worker = ThreadPoolExecutor(1)
        self._retimer = self._worker.submit(_ready, sound)

    def __call__(self, tokens: list[Token], languages: list[str], duration: float, has_grown: bool) -> bool:
        if not any(token.is_retyped for token in tokens):
            return True
        try:
            retime = self._retimer.result(LONGEST_WAIT).retime
            return self._worker.submit(retime, tokens, languages, duration, has_grown).result()
        except Exception as error:  # whatever it is, the words must still be saved
            log.warning("the aligner could not time the new words: %r", error)
            return False


def _ready(sound: DecodedSound) -> "Retimer":
    from wordclock.backends.cpu.backend import CpuBackend
    from wordclock.editing.forced_times import Retimer

    backend = CpuBackend(threads=1)
    trial = Retimer(backend, lambda start, end: np.zeros(round((end - start) * SAMPLE_RATE), np.float32))
    trial.aligned([Word(word=" ready", start=0, end=1, probability=1)], [(0, 1)], "en", 1)
    return Retimer(backend, sound.samples)
