"""Audio or video in; text with an exact start and end for every word out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wordclock.errors import InputError, ModelError, OutputError, UsageError, WordclockError
from wordclock.transcript import Segment, Transcript, Word
from wordclock.version import __version__

if TYPE_CHECKING:
    from wordclock.formats import get_writer
    from wordclock.model import Model, load_model

_HOMES = {"Model": "model", "load_model": "model", "get_writer": "formats"}
__all__ = [
    "InputError",
    "Model",
    "ModelError",
    "OutputError",
    "Segment",
    "Transcript",
    "UsageError",
    "Word",
    "WordclockError",
    "__version__",
    "get_writer",
    "load_model",
]


def __getattr__(name: str) -> Any:
    # The engine takes a second to import, and `--help`, `format` and `check` do without it.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
