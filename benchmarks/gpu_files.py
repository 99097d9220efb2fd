"""The command on an NVIDIA GPU, from a new process and MP3 files to written srt and json.

Its checkpoint and sound are those of gpu.py.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
from gpu_inputs import RATE, speech_like, write_checkpoint, write_detector

PIECE = 360  # seconds; an MP3 can be joined to itself
JOBS = [(1, 5), (1, 3600), (16, 1800), (1000, 5)]  # files, and the seconds of each


def mp3(path: Path, seconds: int) -> bytes:
    """In stereo, at 44.1 kHz and 128 kbit/s."""
    frame = av.AudioFrame.from_ndarray(speech_like(min(seconds, PIECE))[None], "flt", "mono")
    frame.rate = RATE
    with av.open(path, "w", options={"write_xing": "0", "id3v2_version": "0"}) as file:
        stream = file.add_stream(
            "libmp3lame", 44_100, {"b": "128k", "compression_level": "9"}, layout="stereo"
        )
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return path.read_bytes() * max(seconds // PIECE, 1)


def command_seconds(model: Path, count: int, seconds: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        content = mp3(Path(scratch, "0.mp3"), seconds)
        for index in range(count):
            Path(scratch, f"{index}.mp3").write_bytes(content)
        flags = ["--model", str(model), "--device", "cuda", "-o", scratch, "-f", "srt", "-f", "json"]
        began = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-m", "wordclock", scratch, *flags], capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(done.stderr)
        return time.perf_counter() - began


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        os.environ["WORDCLOCK_CACHE"] = work
        write_detector(Path(work, "models", "detector.v1.safetensors"))
        turbo = write_checkpoint("turbo", Path(work, "turbo"), "cuda")
        command_seconds(turbo, 1, 30)  # compiles the kernels
        print("| Files | Seconds each | Seconds taken | Times real time |\n| --- | --- | --- | --- |")
        for count, seconds in JOBS:
            taken = command_seconds(turbo, count, seconds)
            print(f"| {count} | {seconds} | {taken:.1f} | {count * seconds / taken:,.0f} |", flush=True)
