"""Six seconds of eSpeak NG's voice, on which a checkpoint's habits are studied when it is first used."""

import wave
from importlib.resources import files

import numpy as np

from wordclock.backends.base import Floats

SAMPLE_TEXT = (
    " the morning train was late again so we walked across the bridge"
    " and bought some fresh bread for the journey"
)


def sample_speech() -> Floats:
    with files("wordclock.asr").joinpath("sample.wav").open("rb") as file, wave.open(file) as sound:
        levels = np.frombuffer(sound.readframes(sound.getnframes()), np.uint8)
    return (levels / 128 - 1).astype(np.float32)
