"""The speed of turbo with speakers on an NVIDIA GPU, from samples in memory.

The checkpoint is gpu.py's, with random weights. The segmentation and the speaker model are the real ones.
"""

import argparse
import tempfile
import wave
from functools import partial
from pathlib import Path

import numpy as np
import torch
from credulous import accept_every_word
from gpu import HOUR, seconds
from gpu_inputs import RATE, write_checkpoint

import wordclock


def repeated(path: Path, hours: float) -> np.ndarray:
    with wave.open(str(path)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / np.float32(32768)
    return np.resize(samples, round(hours * HOUR))


def print_speeds(model: wordclock.Model, samples: np.ndarray) -> None:
    for diarize in False, True:
        transcribe = partial(model.transcribe, samples, diarize=diarize)
        speakers = {turn["speaker"] for turn in transcribe().get("turns", ())}
        speed = len(samples) / RATE / seconds(transcribe, runs=3)
        print(f"diarize={diarize}: {speed:,.0f}x real time, {len(speakers)} speakers", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conversation", type=Path, help="a 16 kHz mono WAV file, such as speakers.py makes")
    parser.add_argument("--hours", type=float, default=2, help="to which it is repeated (%(default)s)")
    arguments = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        accept_every_word()
        turbo = wordclock.load_model(write_checkpoint("turbo", Path(scratch, "turbo"), "cuda"), "cuda")
        print_speeds(turbo, repeated(arguments.conversation, arguments.hours))
