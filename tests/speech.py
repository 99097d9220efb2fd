"""Synthetic speech for tests, from espeak-ng."""

import io
import subprocess
import wave
from functools import cache

import numpy as np

RATE = 16_000


def say(text, voice="en-us", speed=140):
    """16 kHz float32 samples that begin and end with the speech. `speed` is in words a minute."""
    return _synthesised(text, voice, speed).copy()


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def write_wav(path, samples, rate=RATE):
    """16-bit PCM of (frames,) or (frames, channels). Returns the path."""
    samples = np.asarray(samples)
    with wave.open(str(path), "wb") as file:
        file.setparams((samples.shape[1] if samples.ndim == 2 else 1, 2, rate, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32767).round().astype("<i2").tobytes())
    return path


@cache
def _synthesised(text, voice, speed):
    command = ["espeak-ng", "-v", voice, "-s", str(speed), "-b", "1", "--stdin", "--stdout"]
    made = subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
    with wave.open(io.BytesIO(made)) as file:
        rate, samples = file.getframerate(), np.frombuffer(file.readframes(len(made)), "<i2") / 32768
    samples = np.trim_zeros(samples)
    seconds = len(samples) // rate + 1
    resampled = np.fft.irfft(np.fft.rfft(samples, seconds * rate), seconds * RATE) * RATE / rate
    return (0.8 * resampled[: len(samples) * RATE // rate]).astype(np.float32)
