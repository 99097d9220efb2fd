"""MP3 files on an NVIDIA GPU: through the command, as a new process, and through the server."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from threading import Thread

import httpx
import numpy as np
from checkout import SOURCE
from gpu_material import RATE, Material, add_material_flags, material_of
from scipy.signal import resample_poly

from wordclock.media import audio_writer

MP3_RATE = 44_100
MP3 = audio_writer.Encoding("libmp3lame", MP3_RATE, "stereo", None, 128_000, {"compression_level": "9"})
HOUR, PIECE = 3600, 180  # seconds; MP3s can be joined
# Files, the seconds of each, and the runs of which the median is taken.
COMMANDS = [(1, 10, 1), (1, PIECE, 1), (1, HOUR, 3), (1, 8 * HOUR, 1), (24, HOUR, 1), (1000, 10, 1)]
REQUESTS = [(1, 10, 3), (1, PIECE, 3), (1, HOUR, 3), (256, 10, 1)]
CLIENTS = 24


def encoded(samples: np.ndarray) -> bytes:
    """Return a stereo MP3 at 44.1 kHz and 128 kbit/s."""
    stereo = resample_poly(samples, MP3_RATE, RATE)[None].repeat(2, axis=0)
    return b"".join(map(bytes, audio_writer.encoded(MP3, stereo)))


class Mp3s:
    def __init__(self, hour: np.ndarray) -> None:
        with ThreadPoolExecutor() as threads:
            self.pieces = list(threads.map(encoded, hour.reshape(-1, PIECE * RATE)))
            self.clips = list(threads.map(encoded, hour.reshape(-1, 10 * RATE)[::6]))
        self.made = 0

    def new(self, seconds: int) -> bytes:
        """Return a file with a tag of its own, so that no work on an earlier one is taken up again."""
        self.made += 1
        parts, count = (self.pieces, seconds // PIECE) if seconds >= PIECE else (self.clips, 1)
        tag = (b"TAG%d" % self.made).ljust(128, b"\0")
        return b"".join([*(parts[(self.made + index) % len(parts)] for index in range(count)), tag])


def command_seconds(command: list[str], files: Mp3s, count: int, seconds: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        for index in range(count):
            Path(folder, f"{index}.mp3").write_bytes(files.new(seconds))
        command = [*command, folder, "-o", folder, "-f", "srt", "-f", "json"]
        os.sync()  # or the outputs would wait for the disk to take these inputs
        began = time.perf_counter()
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise SystemExit(done.stderr)
        return time.perf_counter() - began


@contextmanager
def server(command: list[str]) -> Iterator[httpx.Client]:
    with subprocess.Popen([*command, "--port", "0"], stderr=subprocess.PIPE, text=True) as run:
        try:
            url = next(found[0] for line in run.stderr if (found := re.search(r"http://\S+/v1", line)))
            Thread(target=run.stderr.read, daemon=True).start()
            with httpx.Client(base_url=url, timeout=None, trust_env=False) as client:
                yield client
        finally:
            run.terminate()


def request_seconds(client: httpx.Client, files: Mp3s, count: int, seconds: int) -> float:
    def post(content: bytes) -> None:
        fields = {
            "model": "whisper-1",
            "response_format": "verbose_json",
            "timestamp_granularities[]": "word",
        }
        answer = client.post("audio/transcriptions", data=fields, files={"file": content})
        assert answer.raise_for_status().json()["words"]

    contents, began = [files.new(seconds) for _ in range(count)], time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(post, contents))
    return time.perf_counter() - began


def timed(way: str, run: Callable[[int, int], float], jobs: list[tuple[int, int, int]]) -> dict:
    """Print a row for each job, and return its seconds by its files and their length."""
    found = {}
    for count, seconds, runs in jobs:
        taken = found[count, seconds] = statistics.median(run(count, seconds) for _ in range(runs))
        print(f"| {way} | {count} | {seconds} | {taken:.2f} | {count * seconds / taken:,.0f} |", flush=True)
    return found


def run_as_installed(work: Path) -> None:
    """Let the commands find this checkout, and keep bytecode, which pip makes and some containers lack."""
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(SOURCE), os.environ.get("PYTHONPATH")]))
    if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
        os.environ["PYTHONPYCACHEPREFIX"] = str(work / "bytecode")


def measure(material: Material) -> dict[str, float]:
    script = ["-m", "wordclock"] if material.data else [str(Path(__file__).with_name("credulous.py"))]
    program, flags = [sys.executable, *script], ["--model", material.model, "--device", "cuda"]
    files = Mp3s(material.speech(HOUR))
    run = partial(command_seconds, [*program, *flags], files)
    run(1, HOUR)  # compiles the modules and the kernels, and prepares the weights
    print("| | Files | Seconds each | Seconds taken | Times real time |\n| --- | --- | --- | --- | --- |")
    commands = timed("Command", run, COMMANDS)
    with server([*program, "serve", *flags]) as client:
        run = partial(request_seconds, client, files)
        run(1, HOUR)  # records the graphs
        run(2 * CLIENTS, 10)
        requests = timed("Server", run, REQUESTS)
    return {
        "command_hour_seconds": round(commands[1, HOUR], 2),
        "server_hour_seconds": round(requests[1, HOUR], 2),
        "folder_times_real_time": round(24 * HOUR / commands[24, HOUR]),
    }


if __name__ == "__main__":
    add_material_flags(parser := argparse.ArgumentParser(description=__doc__))
    with tempfile.TemporaryDirectory() as work:
        run_as_installed(Path(work))
        print(json.dumps(measure(material_of(parser.parse_args(), Path(work)))))
