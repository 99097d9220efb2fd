"""Word times. The names here are the classic aligner's steps, as openai-whisper spells them."""

from importlib import import_module
from typing import Any

_HOMES = {
    "WordTiming": "trimming",
    "add_word_timestamps": "steps",
    "backtrace": "warping",
    "dtw": "warping",
    "find_alignment": "steps",
    "median_filter": "median",
    "merge_punctuations": "trimming",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    # Importing Numba takes a good part of a second, and most of this package's users do not need it.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
