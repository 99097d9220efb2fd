"""The server under a mixed load, beside the command line on the same clips. Needs Linux."""

import json
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import openai
import pysubs2
from console import new_parser, parse, print_header, print_row
from recordings import load_set
from systems import Cost

LIVE = ["json", "text", "srt", "vtt", "verbose_json", "verbose_json", "stream", "stream"]
KINDS = [*LIVE, "corrupt", "abandoned"]
WORDCLOCK = [sys.executable, "-m", "wordclock"]


def command_line(clips: list[Path], flags: list[str]) -> tuple[Cost, dict[Path, str]]:
    """Run the command on the clips, and return the process's cost and each clip's text."""

    def spent() -> Cost:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return Cost(time.perf_counter(), usage.ru_utime + usage.ru_stime)

    with tempfile.TemporaryDirectory() as out:
        before = spent()
        subprocess.run([*WORDCLOCK, *clips, "-o", out, "-f", "json", *flags], check=True, capture_output=True)
        cost = spent().less(before)
        return cost, {clip: json.loads(Path(out, f"{clip.stem}.json").read_bytes())["text"] for clip in clips}


class Server:
    def __init__(self, process: int, url: str) -> None:
        self.folder, direct = Path(f"/proc/{process}"), openai.DefaultHttpxClient(trust_env=False)
        self.client = openai.OpenAI(base_url=url, api_key="none", http_client=direct)

    def spent(self) -> Cost:
        ticks = (self.folder / "stat").read_text().rpartition(")")[2].split()[11:13]
        return Cost(time.perf_counter(), sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"))

    def megabytes(self) -> float:
        return int((self.folder / "statm").read_text().split()[1]) * resource.getpagesize() / 1e6

    def text(self, kind: str, clip: Path) -> str | None:
        """Return the clip's text, or None if the request was refused or given up, as its kind should be."""
        fields: dict[str, Any] = {"model": "whisper-1", "file": clip.read_bytes()}
        create = self.client.audio.transcriptions.create
        try:
            if kind == "corrupt":
                return str(create(**fields | {"file": fields["file"][:20] + bytes(5000)}))
            if kind == "abandoned":
                self.client.with_options(timeout=0.2, max_retries=0).audio.transcriptions.create(**fields)
                return None
            if kind == "stream":
                return "".join(getattr(event, "delta", "") for event in create(**fields, stream=True))
            answer = create(**fields | {"response_format": kind, "timestamp_granularities": ["word"]})
        except (openai.BadRequestError, openai.APITimeoutError):
            return None
        if kind in ("srt", "vtt"):
            return " ".join(cue.plaintext for cue in pysubs2.SSAFile.from_string(answer, kind))
        if kind == "verbose_json":
            return " ".join(word.word for word in answer.words)
        return answer if kind == "text" else answer.text


@contextmanager
def serving(flags: list[str]) -> Iterator[Server]:
    with subprocess.Popen([*WORDCLOCK, "serve", "--port", "0", *flags], stderr=subprocess.PIPE) as process:
        try:
            for line in process.stderr or ():
                if url := re.search(r"serving at (\S+)", line.decode()):
                    yield Server(process.pid, url[1])
                    return
            raise SystemExit("the server did not start")
        finally:
            process.terminate()


def letters(text: str | None) -> str | None:
    return text and "".join(text.split())


def measure(requests: list[tuple[str, Path]], clients: int, flags: list[str]) -> None:
    live = [clip for kind, clip in requests if kind in LIVE]
    command_line(live[:1], flags)  # prepares the model
    start_up, _ = command_line(live[:1], flags)
    whole, wanted = command_line(live, flags)
    with serving(flags) as server, ThreadPoolExecutor(clients) as pool:
        server.text("json", live[0])
        before, right, memory = server.spent(), Counter[bool](), []
        for (_, clip), text in zip(requests, pool.map(lambda one: server.text(*one), requests), strict=True):
            right[letters(text) == letters(wanted.get(clip))] += 1
            memory.append(server.megabytes())
        served = server.spent().less(before)

    print_header("", "wall s", "CPU s", "server's throughput by wall", "by CPU")
    print_row("server", f"{served.wall:.1f}", f"{served.cpu:.1f}", "", "")
    for name, cost in ("command line", whole), ("the same, less a one-clip run", whole.less(start_up)):
        ratios = f"{cost.wall / served.wall:.0%}", f"{cost.cpu / served.cpu:.0%}"
        print_row(name, f"{cost.wall:.1f}", f"{cost.cpu:.1f}", *ratios)
    fifths = [max(memory[n * len(memory) // 5 : (n + 1) * len(memory) // 5]) for n in range(5)]
    print(f"\n{right[True]} of {len(requests)} requests, {len(live)} of them live, ended as they should.")
    print("Most memory in each fifth of the run, MB:", *(f"{value:.0f}" for value in fifths))


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--requests", type=int, default=200, help="a tenth corrupt, a tenth abandoned (200)")
    parser.add_argument("--clients", type=int, default=16, help="at once (16)")
    arguments = parse(parser)
    clips = sorted(load_set(arguments.data / "many-speakers"), key=lambda clip: clip.duration)
    requests = [(KINDS[n % len(KINDS)], clip.path) for n, clip in enumerate(clips[: arguments.requests])]
    random.Random(0).shuffle(requests)
    print(f"{len(requests)} clips of {clips[0].duration:.1f} to {clips[len(requests) - 1].duration:.1f} s")
    for model in arguments.models:
        measure(requests, arguments.clients, ["--model", model, *arguments.flags])


if __name__ == "__main__":
    main()
