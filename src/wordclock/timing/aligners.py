"""The timing stage: each passage goes to the aligner that its options name."""

from collections.abc import Sequence
from typing import Any

from wordclock.asr.base import Encoded, Recognizer
from wordclock.asr.passage import Passage
from wordclock.timing.forced import aligner as precise


def time_words(recognizer: Recognizer, batch: Encoded, passages: Sequence[Passage]) -> list[Passage]:
    """Return the passages with exact word times. Those that ask for none come back as they are."""
    timed = [passage.copy() for passage in passages]
    wanted = [passage for passage in timed if passage.lines and passage.options.word_timestamps]
    precise.align(recognizer, batch, [p for p in wanted if p.options.aligner == "precise"])
    if others := [p for p in wanted if p.options.aligner == "classic"]:
        _align_classic(recognizer, batch, others)
    return timed


def _align_classic(recognizer: Any, batch: Any, passages: Sequence[Passage]) -> None:
    """Only a model with cross-attention gets here, since any other refuses the option."""
    from wordclock.timing.classic import aligner

    aligner.align(recognizer, batch, passages)
