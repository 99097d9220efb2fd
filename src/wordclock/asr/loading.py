"""From a model's name to a Recognizer. This is the one place that lists the kinds of model."""

from wordclock.asr.base import Recognizer
from wordclock.asr.whisper.checkpoint import open_checkpoint
from wordclock.asr.whisper.names import MODELS
from wordclock.asr.whisper.recognizer import WhisperRecognizer
from wordclock.backends.encoder_decoder import EncoderDecoderBackend
from wordclock.options import ModelOptions


def available_models() -> list[str]:
    return list(MODELS)


def load_recognizer(options: ModelOptions, backend: EncoderDecoderBackend) -> Recognizer:
    return WhisperRecognizer(open_checkpoint(options.model, options.model_dir), backend)
