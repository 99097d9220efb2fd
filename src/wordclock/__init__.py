"""Audio or video in; text with an exact start and end for every word out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wordclock.errors import CancelledError, InputError, ModelError, OutputError, UsageError, WordclockError
from wordclock.transcript import Segment, Transcript, Word
from wordclock.version import __version__

if TYPE_CHECKING:
    from wordclock.api import Model, Whisper, available_models, load_model, transcribe
    from wordclock.batch.burn_job import burn
    from wordclock.batch.clip_job import clips
    from wordclock.batch.cut_job import cut
    from wordclock.compat.audio import load_audio, log_mel_spectrogram, pad_or_trim
    from wordclock.compat.decoding import DecodingOptions, DecodingResult, decode, detect_language
    from wordclock.compat.model import ModelDimensions
    from wordclock.editing.corrections import correct
    from wordclock.formats import get_writer

_NAMES = {
    "audio": ("load_audio", "log_mel_spectrogram", "pad_or_trim"),
    "batch.burn_job": ("burn",),
    "batch.clip_job": ("clips",),
    "batch.cut_job": ("cut",),
    "compat.model": ("ModelDimensions",),
    "decoding": ("DecodingOptions", "DecodingResult", "decode", "detect_language"),
    "editing.corrections": ("correct",),
    "formats": ("get_writer",),
    "api": ("Model", "Whisper", "available_models", "load_model", "transcribe"),
    "timing": (),
    "tokenizer": (),
    "utils": (),
}
__all__ = [
    "CancelledError",
    "DecodingOptions",
    "DecodingResult",
    "InputError",
    "Model",
    "ModelDimensions",
    "ModelError",
    "OutputError",
    "Segment",
    "Transcript",
    "UsageError",
    "Whisper",
    "Word",
    "WordclockError",
    "__version__",
    "available_models",
    "burn",
    "clips",
    "correct",
    "cut",
    "decode",
    "detect_language",
    "get_writer",
    "load_audio",
    "load_model",
    "log_mel_spectrogram",
    "pad_or_trim",
    "transcribe",
]


def __getattr__(name: str) -> Any:
    # The engine takes a second to import, and `--help`, `format` and `check` do without it.
    for home, names in _NAMES.items():
        if name == home or name in names:
            module = import_module(f"{__name__}.{home}")
            return module if name == home else getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *(home for home in _NAMES if "." not in home)]
