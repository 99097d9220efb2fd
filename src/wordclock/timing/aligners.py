"""The timing stage: the precise aligner, and the classic one for passages that ask for it."""

from collections.abc import Sequence
from typing import Any

from wordclock.asr.base import Encoded, Recognizer
from wordclock.asr.passage import Passage
from wordclock.timing.forced import aligner as precise


def force_align(recognizer: Recognizer, batch: Encoded, passages: Sequence[Passage]) -> list[Passage]:
    """Return the passages with the precise aligner's times and evidence, whatever their options ask for."""
    timed = [passage.copy() for passage in passages]
    precise.align(recognizer, batch, timed)
    return timed


def with_classic_times(recognizer: Recognizer, batch: Encoded, passages: Sequence[Passage]) -> list[Passage]:
    """Return the passages, with the classic aligner's times in those that ask for them."""
    timed = [passage.copy() if passage.options.aligner == "classic" else passage for passage in passages]
    if wanted := [
        p for p in timed if p.lines and p.options.word_timestamps and p.options.aligner == "classic"
    ]:
        _align_classic(recognizer, batch, wanted)
    return timed


def _align_classic(recognizer: Any, batch: Any, passages: Sequence[Passage]) -> None:
    """Only a model with cross-attention gets here, since any other refuses the option."""
    from wordclock.timing.classic import aligner

    aligner.align(recognizer, batch, passages)
