"""A sound server that keeps what browsers play, and a recording in which every moment sounds different."""

import os
import subprocess
import threading
from contextlib import contextmanager
from functools import cache

import numpy as np
from scipy.signal import butter, correlate, sosfiltfilt
from speech import RATE
from waiting import until

AUDIBLE = 0.01
COMPARED = RATE // 10  # samples


@cache
def noise(seconds, seed=0):
    """Loud and rich in its first half, faint and dull in its second, so that a bit rate varies."""
    white = np.random.default_rng(seed).standard_normal(seconds * RATE)
    low = sosfiltfilt(butter(8, 1200, fs=RATE, output="sos"), white)
    half = np.arange(len(white)) < len(white) / 2
    return np.where(half, 0.25 * low + 0.1 * white, 0.25 * low).astype(np.float32)


class Loudspeaker:
    def __init__(self, environment, pipe):
        self.environment, self._heard = environment, bytearray()
        threading.Thread(target=self._listen, args=[pipe], daemon=True).start()

    def _listen(self, pipe):
        while chunk := pipe.read1():
            self._heard += chunk

    def _samples(self, first):
        return np.frombuffer(self._heard[2 * first : len(self._heard) // 2 * 2], "<i2") / 32768

    def first_heard(self, start, source):
        """Wait for silence, call `start`, and return the second of `source` at which the sound began."""
        first = len(self._heard) // 2
        until(lambda: len(last := self._samples(first)[-RATE // 5 :]) == RATE // 5 and not last.any())
        first = len(self._heard) // 2
        start()
        until(lambda: (abs(self._samples(first)[:-COMPARED]) > AUDIBLE).any())
        heard = self._samples(first)
        heard = heard[np.argmax(abs(heard) > AUDIBLE) :][:COMPARED]
        likeness = correlate(source, heard, "valid")
        place = int(likeness.argmax())
        there = source[place : place + COMPARED]
        assert likeness[place] > 0.5 * np.linalg.norm(heard) * np.linalg.norm(there), (
            "another sound is played"
        )
        return place / RATE


@contextmanager
def sound_server(folder):
    """Programs that are started with its `environment` play into it."""
    socket = folder / "sound"
    own = {"PULSE_SERVER": f"unix:{socket}"}
    inner = os.environ | own | {"HOME": str(folder), "XDG_RUNTIME_DIR": str(folder)}
    modules = [
        f"module-native-protocol-unix auth-anonymous=1 socket={socket}",
        "module-null-sink norewinds=1",
    ]
    serve = [
        "pulseaudio",
        "-n",
        "--exit-idle-time=-1",
        "--use-pid-file=no",
        *(f"-L{each}" for each in modules),
    ]
    record = ["parec", "-d", "null.monitor", f"--rate={RATE}", "--channels=1", "--latency-msec=20"]
    with subprocess.Popen(serve, env=inner, stderr=subprocess.DEVNULL) as server:
        try:
            until(lambda: b"null" in subprocess.run(["pactl", "info"], env=inner, capture_output=True).stdout)
            with subprocess.Popen(record, env=inner, stdout=subprocess.PIPE) as recorder:
                try:
                    yield Loudspeaker(own, recorder.stdout)
                finally:
                    recorder.kill()
        finally:
            server.terminate()
