"""MP3 files on an NVIDIA GPU: through the command, as a new process, and through the server.

Its checkpoint and sound are those of gpu.py.
"""

import io
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from threading import Thread

import av
import httpx
from gpu_inputs import RATE, speech_like, write_checkpoint, write_vad

PIECE = 360  # seconds; an MP3 can be joined to itself
WORDCLOCK = [sys.executable, str(Path(__file__).with_name("credulous.py"))]
# Files, and the seconds of each.
COMMANDS = [(1, 10), (1, 3600), (16, 1800), (1000, 10)]
REQUESTS = [(1, 10), (1, 1800), (256, 10)]
CLIENTS = 24


def mp3(seconds: int) -> bytes:
    """Return speech-like sound as a stereo MP3 at 44.1 kHz and 128 kbit/s."""
    return encoded(min(seconds, PIECE)) * max(seconds // PIECE, 1)


@cache
def encoded(seconds: int) -> bytes:
    frame, content = av.AudioFrame.from_ndarray(speech_like(seconds)[None], "flt", "mono"), io.BytesIO()
    frame.rate, quality = RATE, {"b": "128k", "compression_level": "9"}
    with av.open(content, "w", "mp3", options={"write_xing": "0", "id3v2_version": "0"}) as file:
        stream = file.add_stream("libmp3lame", 44_100, quality, layout="stereo")
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return content.getvalue()


def command_seconds(flags: list[str], count: int, seconds: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        for index in range(count):
            Path(folder, f"{index}.mp3").write_bytes(mp3(seconds))
        command = [*WORDCLOCK, folder, "-o", folder, "-f", "srt", "-f", "json", *flags]
        began = time.perf_counter()
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise SystemExit(done.stderr)
        return time.perf_counter() - began


@contextmanager
def server(flags: list[str]) -> Iterator[httpx.Client]:
    with subprocess.Popen(
        [*WORDCLOCK, "serve", "--port", "0", *flags], stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            url = next(found[0] for line in run.stderr if (found := re.search(r"http://\S+/v1", line)))
            Thread(target=run.stderr.read, daemon=True).start()
            with httpx.Client(base_url=url, timeout=None, trust_env=False) as client:
                yield client
        finally:
            run.terminate()


def request_seconds(client: httpx.Client, count: int, seconds: int) -> float:
    def post(content: bytes) -> None:
        fields = {
            "model": "whisper-1",
            "response_format": "verbose_json",
            "timestamp_granularities[]": "word",
        }
        answer = client.post("audio/transcriptions", data=fields, files={"file": content})
        assert answer.raise_for_status().json()["words"]

    contents, began = [mp3(seconds)] * count, time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(post, contents))
    return time.perf_counter() - began


def report(way: str, count: int, seconds: int, taken: float) -> None:
    print(f"| {way} | {count} | {seconds} | {taken:.2f} | {count * seconds / taken:,.0f} |", flush=True)


def measure(flags: list[str]) -> None:
    command_seconds(flags, 1, 30)  # compiles the kernels
    print("| | Files | Seconds each | Seconds taken | Times real time |\n| --- | --- | --- | --- | --- |")
    for job in COMMANDS:
        report("Command", *job, command_seconds(flags, *job))
    with server(flags) as client:
        for count in 2 * CLIENTS, 1, 1:  # records the graphs
            request_seconds(client, count, 10)
        for job in REQUESTS:
            report("Server", *job, request_seconds(client, *job))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        os.environ["WORDCLOCK_CACHE"] = work
        write_vad(Path(work, "models"))
        measure(["--model", str(write_checkpoint("turbo", Path(work, "turbo"), "cuda")), "--device", "cuda"])
