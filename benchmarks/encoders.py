"""How near each encoder comes to the int8 arithmetic that one core can do, on full windows."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from console import print_header, print_row

import wordclock
from wordclock.asr.sample import sample_speech
from wordclock.backends.cpu.int8_matrix import multiply_int8, pack_int8

# Multiply-adds for 30 s: frames x layers x (the layer's matrices + its attention).
LIVE = {"turbo": 0.7, "parakeet": 0.9}  # the share of the feed-forward neurons that are not pruned
WORK = {
    "turbo": 1500 * 32 * ((4 + 8 * LIVE["turbo"]) * 1280**2 + 2 * 1500 * 1280),
    "parakeet": 375 * 24 * ((7 + 16 * LIVE["parakeet"]) * 1024**2 + 3 * 375 * 1024),
}


def best_seconds(work: Callable[[], Any], runs: int) -> float:
    times = []
    for _ in range(runs + 1):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times[1:])


def encoder_seconds(name: str) -> float:
    """Time from samples to the encoder's output."""
    recognizer: Any = wordclock.load_model(name, "cpu", threads=1).recognizer
    window = np.resize(sample_speech(), 30 * 16_000)
    if name == "parakeet":
        return best_seconds(lambda: recognizer.encode([window]).passes(), 6)
    return best_seconds(lambda: recognizer.encode([window]).cross_attention.kv_cache([0]), 2)


def main() -> None:
    seconds = {name: encoder_seconds(name) for name in WORK}
    x, matrix = np.ones((192, 1024), np.float32), pack_int8(np.ones((4096, 1024), np.float32), None, 0, 1)
    peak = x.size * 4096 / best_seconds(lambda: multiply_int8(x, matrix, 4096), 200)
    print_header("Work", "Seconds", "Billion multiply-adds a second", "Of the best product")
    print_row("One product in the cache", "", f"{peak / 1e9:.0f}", "")
    for name, work in WORK.items():
        rate = work / seconds[name]
        print_row(name, f"{seconds[name]:.2f}", f"{rate / 1e9:.0f}", f"{rate / peak:.0%}")


if __name__ == "__main__":
    main()
