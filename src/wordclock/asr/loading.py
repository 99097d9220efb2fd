"""From a model's name to a Recognizer. This is the one place that lists the kinds of model."""

from pathlib import Path

from wordclock.asr.base import Recognizer, too_large
from wordclock.asr.checkpoints import find_model
from wordclock.asr.whisper import names
from wordclock.asr.whisper.checkpoint import read_folder, read_pt
from wordclock.asr.whisper.recognizer import WhisperRecognizer
from wordclock.backends.complete import CompleteBackend
from wordclock.errors import ModelError
from wordclock.options import ModelOptions

MODELS = names.MODELS | {"parakeet": "nvidia/parakeet-tdt-0.6b-v3"}


def available_models() -> list[str]:
    return list(MODELS)


def load_recognizer(options: ModelOptions, backend: CompleteBackend) -> Recognizer:
    try:
        return _load(options, backend)
    except MemoryError:
        raise too_large(MODELS.get(options.model, options.model), backend.device) from None


def _load(options: ModelOptions, backend: CompleteBackend) -> Recognizer:
    if options.model not in MODELS and (path := Path(options.model).expanduser()).is_file():
        return WhisperRecognizer(read_pt(path, options.model_dir), backend)
    folder = find_model(options.model, options.model_dir, MODELS)
    if (kind := folder.config.get("model_type")) == "whisper":
        return WhisperRecognizer(read_folder(folder), backend)
    if kind == "parakeet_tdt":
        from wordclock.asr.parakeet.recognizer import ParakeetRecognizer

        return ParakeetRecognizer(folder, backend)
    raise ModelError(f"{folder.name}: not a Whisper or Parakeet TDT model but a {kind} one")
