"""Each passage goes to the aligner that its options name, which is a module here with an `align`."""

from collections.abc import Sequence
from importlib import import_module

from wordclock.asr.passage import Passage
from wordclock.asr.whisper.model import Batch, Whisper


def time_words(whisper: Whisper, batch: Batch, passages: Sequence[Passage]) -> None:
    for name in sorted({passage.options.aligner for passage in passages}):
        own = [passage for passage in passages if passage.options.aligner == name]
        import_module(f"wordclock.timing.{name.replace('precise', 'forced')}.aligner").align(
            whisper, batch, own
        )
