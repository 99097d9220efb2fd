"""openai-whisper's network with a checkpoint's weights, to compare ours against."""

from functools import cache, partial

from benchmarks import peers
from wordclock.asr.checkpoints import model_files
from wordclock.asr.hub import fetch
from wordclock.asr.whisper.names import MODELS


def model_folder(size):
    return fetch(MODELS[size], partial(model_files, size))


@cache
def openai_model(size):
    return peers.openai_model(model_folder(size)).eval()
