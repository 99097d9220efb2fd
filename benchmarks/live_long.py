"""Hours of a live stream, sent as fast as it is taken: memory and drift. It needs Linux."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from threading import Thread

import av
import numpy as np
from console import print_header, print_row

SAMPLE = Path(__file__).parents[1] / "samples" / "hello.opus"
RATE = 44_100  # so that the resampler is in the way
PERIOD = 60 * RATE + 1234  # samples from one copy of the sample to the next; no whole number at 16 kHz
ROWS = 6


def one_period() -> bytes:
    """Return the sample, and then the noise of a quiet room."""
    resampler = av.AudioResampler("s16", "mono", RATE)
    with av.open(str(SAMPLE)) as media:
        speech = np.hstack(
            [p.to_ndarray()[0] for frame in media.decode(audio=0) for p in resampler.resample(frame)]
        )
    samples = np.random.default_rng(0).normal(0, 20, PERIOD)
    samples[RATE : RATE + len(speech)] += speech
    return samples.clip(-32768, 32767).astype("<i2").tobytes()


def send(process: subprocess.Popen, periods: int) -> None:
    with process.stdin:
        process.stdin.writelines([one_period()] * periods)


def megabytes(process: subprocess.Popen) -> float:
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * 4096 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=3)
    parser.add_argument("--model", default="tiny")
    arguments = parser.parse_args()
    periods, firsts = round(arguments.hours * 3600 * RATE / PERIOD), {}
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "wordclock", "live", "-", "--pcm", str(RATE), "--json", "-f", "srt"]
        command += ["--model", arguments.model, "--record", "sound.flac"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=folder) as process:
            Thread(target=send, args=(process, periods)).start()
            for event in map(json.loads, process.stdout):
                for word in event["words"] if event["type"] == "final" else ():
                    period, start = divmod(word["start"], PERIOD / RATE)
                    firsts.setdefault(period, (start, megabytes(process)))
        with av.open(f"{folder}/sound.flac") as sound:
            surplus = sound.duration / av.time_base - periods * PERIOD / RATE
    print(f"{len(firsts)} of {periods} copies have words; the recording is {1000 * surplus:+.1f} ms too long")
    print_header("Until, h", "Start of the first word, s", "Memory, MB")
    for row, part in enumerate(np.array_split(np.array(list(firsts.values())), ROWS), 1):
        print_row(
            f"{arguments.hours * row / ROWS:.1f}", f"{np.median(part[:, 0]):.3f}", f"{part[:, 1].max():.0f}"
        )


if __name__ == "__main__":
    main()
