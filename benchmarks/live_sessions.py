"""How many Realtime sessions one server keeps under a second late. It downloads nothing.

Its checkpoint and sound are those of gpu.py, so the text is forced. Every pass runs all its stages, with the
usual prefix and NEW_TOKENS steps of beam search. Its words are then replaced by scripted ones, which have the
pace and the probabilities of real speech. Sockets, windows and the rule for final words are real.
"""

import argparse
import asyncio
import base64
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from threading import Thread

import numpy as np
from console import print_header, print_row
from credulous import accept_every_word
from websockets.asyncio.client import connect

from wordclock.cli import program
from wordclock.pipeline.live_job import LiveJob
from wordclock.pipeline.window import WindowResult, empty_record

RATE, CHUNK_SECONDS = 24_000, 0.1
WORD_SECONDS, NEW_TOKENS = 0.37, 6
# The deciles of base's word probabilities on audiobooks, talks and difficult voices.
PROBABILITIES = (0.99, 0.97, 0.53, 1.0, 0.94, 0.99, 0.77, 1.0, 0.88, 0.98)
WORDS = (" ba", " dela", " mi", " sato", " pu", " rani", " to")
SETTLING = 6.0  # seconds that are not counted, in which the windows grow to their usual length
CLIENT_PROCESSES = 4


def scripted_record(start: float, end: float) -> dict:
    """Return the words that lie in a window, and the one that is being said at its end."""
    numbers = range(round(start / WORD_SECONDS), int(end / WORD_SECONDS) + 1)
    words = [
        {
            "word": WORDS[number % len(WORDS)],
            "start": number * WORD_SECONDS,
            "end": min((number + 1) * WORD_SECONDS, end),
            "probability": PROBABILITIES[number % len(PROBABILITIES)],
        }
        for number in numbers
    ]
    return {
        **empty_record(),
        "segments": [{"start": start, "words": words, "language": "es"}] if words else [],
    }


def serve_scripted() -> None:
    next_task, accept = LiveJob.next_task, LiveJob.accept

    def short_task(job: LiveJob) -> tuple | None:
        offer = next_task(job)
        return offer and (
            offer[0],
            replace(offer[1], options=replace(offer[1].options, sample_len=NEW_TOKENS)),
        )

    def accept_scripted(job: LiveJob, task: object, result: object) -> None:
        accept(job, task, WindowResult(scripted_record(task.clip.start, task.clip.end), []))

    LiveJob.next_task, LiveJob.accept = short_task, accept_scripted
    sys.exit(program())


async def session(url: str, sound: np.ndarray, seconds: float, seed: int) -> list[float]:
    """Speak at real pace, and return how late each word was. One that never came counts from the end."""
    rng, size, arrivals = np.random.default_rng(seed), round(CHUNK_SECONDS * RATE), []
    sound = np.roll(sound, rng.integers(len(sound)))
    await asyncio.sleep(rng.uniform(0, 1))
    async with connect(url, proxy=None, compression=None) as socket:
        began = time.monotonic()

        async def listen() -> None:
            async for message in socket:
                if json.loads(message)["type"].endswith(".delta"):
                    arrivals.append(time.monotonic() - began)

        listening = asyncio.create_task(listen())
        for index in range(round(seconds / CHUNK_SECONDS)):
            await asyncio.sleep(began + (index + 1) * CHUNK_SECONDS - time.monotonic())
            audio = base64.b64encode(sound[index * size :][:size]).decode()
            await socket.send(json.dumps({"type": "input_audio_buffer.append", "audio": audio}))
        listening.cancel()
    ends = np.arange(WORD_SECONDS, seconds - 2, WORD_SECONDS)
    late = np.array([*arrivals, *[seconds] * len(ends)][: len(ends)]) - ends
    return late[ends > SETTLING].tolist()


def clients(url: str, sound: np.ndarray, seconds: float, seeds: range) -> list[float]:
    async def run() -> list[list[float]]:
        return await asyncio.gather(*(session(url, sound, seconds, seed) for seed in seeds))

    return [late for own in asyncio.run(run()) for late in own]


def measure(work: Path, arguments: argparse.Namespace) -> None:
    from gpu_inputs import speech_like, write_checkpoint, write_vad

    os.environ["WORDCLOCK_CACHE"] = str(work)
    write_vad(work / "models")
    folder = write_checkpoint(arguments.shape, work / "model", arguments.device)
    samples = speech_like(180)
    places = np.arange(180 * RATE) * len(samples) / (180 * RATE)
    sound = (np.interp(places, np.arange(len(samples)), samples) * 32767).clip(-32768, 32767).astype("<i2")
    flags = ["--port", "0", "--model", str(folder), "--device", arguments.device, "--max_sessions", "1000"]
    with (
        subprocess.Popen(
            [sys.executable, __file__, "serve", *flags], stderr=subprocess.PIPE, text=True
        ) as server,
        ProcessPoolExecutor(CLIENT_PROCESSES, get_context("spawn")) as pool,
    ):
        try:
            address = next(
                found[1] for line in server.stderr if (found := re.search(r"http://(\S+/v1)", line))
            )
            Thread(target=sys.stderr.writelines, args=(server.stderr,), daemon=True).start()
            print_header("Sessions", "Median, s", "95%, s")
            for count in arguments.sessions:
                shares = [range(first, count, CLIENT_PROCESSES) for first in range(CLIENT_PROCESSES)]
                url = f"ws://{address}/realtime"
                futures = [pool.submit(clients, url, sound, arguments.seconds, seeds) for seeds in shares]
                late = [each for future in futures for each in future.result()]
                print_row(count, *(f"{np.percentile(late, share):.2f}" for share in (50, 95)))
        finally:
            server.kill()


if __name__ == "__main__":
    if sys.argv[1:2] == ["serve"]:
        accept_every_word()
        serve_scripted()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sessions", type=int, nargs="+", default=[64, 25, 50, 75, 100], help="the first warms up"
    )
    parser.add_argument("--seconds", type=float, default=14, help="of each count (%(default)s)")
    parser.add_argument("--shape", default="turbo")
    parser.add_argument("--device", default="cuda")
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), parser.parse_args())
