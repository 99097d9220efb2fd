"""Word times. The names here are the classic aligner's steps, as openai-whisper spells them."""

from importlib import import_module
from typing import Any

_HOMES = {
    "WordTiming": "timing.classic.trimming",
    "add_word_timestamps": "compat.timing",
    "backtrace": "timing.classic.dtw",
    "dtw": "timing.classic.dtw",
    "find_alignment": "compat.timing",
    "median_filter": "timing.classic.median",
    "merge_punctuations": "timing.classic.trimming",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    # Importing Numba takes a good part of a second, and most of this package's users do not need it.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"wordclock.{_HOMES[name]}"), name)
