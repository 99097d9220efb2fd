"""Live captions of speech at its real pace: how late words are final, their error rate and their times."""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path
from threading import Thread

import numpy as np
from cases import RATE, Samples, read_samples, write_wav
from console import new_parser, parse, print_header, print_row
from recordings import Recording, TimedWord, load_set
from scoring import bare, boundary_errors, matching_places, text_errors, timed_words
from systems import HERE, NO_TELEMETRY, checkpoint, peer_model, program

import wordclock
from wordclock.media.feed import Feed
from wordclock.options import Options
from wordclock.pipeline.live_job import LiveJob
from wordclock.pipeline.live_results import warm_up

CHUNK = RATE // 50  # samples that are sent at a time
PEERS = {"whisperlivekit": "simulstreaming", "whisperlivekit-agreement": "localagreement"}
TAIL = 2 * RATE  # samples of silence, so that the last words are not hurried by the end of the stream

Arrival = tuple[float, TimedWord]  # seconds from the first sample until the word was final


@dataclass(frozen=True)
class Case:
    recording: Recording  # its words are the true ones, or else its text's as `align` times them
    samples: Samples
    is_hand_timed: bool


def utterances(recording: Recording) -> Iterable[tuple[Samples, str, list[TimedWord]]]:
    samples, labels = (
        read_samples(recording.path),
        json.loads(recording.path.with_suffix(".json").read_bytes()),
    )
    if recording.words or "segments" not in labels:
        return [(samples, recording.text, recording.words)]
    return [
        (samples[round(s["start"] * RATE) : round(s["end"] * RATE)], s["text"], [])
        for s in labels["segments"]
    ]


def build_case(folder: Path, seconds: float, work: Path) -> Case:
    """Join a set's utterances, two in a row from each recording in turn, until they last so many seconds."""
    recordings = load_set(folder)
    by_speaker: dict[str | None, list] = {}
    for recording in recordings:
        by_speaker.setdefault(recording.speaker or recording.path.name, []).extend(utterances(recording))
    pairs = [[own[first : first + 2] for first in range(0, len(own), 2)] for own in by_speaker.values()]
    pieces, texts, words, length = [], [], [], 0.0
    for samples, text, own in chain.from_iterable(chain.from_iterable(zip_longest(*pairs, fillvalue=[]))):
        if length + len(samples) / RATE <= seconds:
            words += [{**w, "start": w["start"] + length, "end": w["end"] + length} for w in own]
            pieces, texts, length = [*pieces, samples], [*texts, text], length + len(samples) / RATE
    samples, path = (
        np.concatenate([*pieces, np.zeros(TAIL, np.float32)]),
        work / "cases" / f"live-{folder.name}.wav",
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_wav(path, samples)
    recording = Recording(path, " ".join(texts), recordings[0].language, None, length, words)
    if words:
        return Case(recording, samples, True)
    aligned = wordclock.load_model("base").align(samples, recording.text.lower(), language=recording.language)
    return Case(replace(recording, words=timed_words(aligned)), samples, False)


def command_line(system: str, model: str, language: str, arguments: argparse.Namespace) -> list[str | Path]:
    if system in PEERS:
        models = checkpoint(model), peer_model("faster-whisper", model, arguments.work)
        python = program("python", "whisperlivekit", arguments.work)
        return [python, HERE / "live_peer.py", PEERS[system], model, *models, language]
    flags = ["--pcm", str(RATE), "--json", "--model", model, "--language", language, *arguments.flags]
    return [sys.executable, "-m", "wordclock", "live", "-", *flags]


def at_real_pace(command: list[str | Path], samples: Samples) -> tuple[list[Arrival], float]:
    """Once the program listens, send it the samples. Return its words, and the cores that it kept busy."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with subprocess.Popen(command, env=os.environ | NO_TELEMETRY, **pipes) as process:
        said = b""
        while b"listening to" not in said:
            said += process.stderr.readline() or sys.exit(said.decode()[-3000:])
        Thread(target=process.stderr.read, daemon=True).start()
        began = time.monotonic()
        Thread(target=send, args=(process, samples, began)).start()
        events = [(time.monotonic() - began, json.loads(line)) for line in process.stdout if line[:1] == b"{"]
    busy = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    arrivals = [(at, word) for at, event in events if event["type"] == "final" for word in event["words"]]
    return arrivals, busy * RATE / len(samples)


def send(process: subprocess.Popen, samples: Samples, began: float) -> None:
    """Send each chunk when its last sample would have been spoken."""
    whole = (samples.clip(-1, 1) * 32767).astype("<i2")
    with process.stdin:
        for first in range(0, len(whole), CHUNK):
            time.sleep(max(began + (first + CHUNK) / RATE - time.monotonic(), 0))
            process.stdin.write(whole[first : first + CHUNK].tobytes())
            process.stdin.flush()


def simulated(model: wordclock.Model, samples: Samples, language: str) -> tuple[list[Arrival], float]:
    """Run on a clock that skips all waiting, and charges each pass the processor time that it took."""
    warm_up(model.scheduler, Options(language=language))
    job = LiveJob(model.scheduler, Feed(), Options(language=language))
    model.scheduler.add(job)
    clock, busy, arrivals = 0.0, 0.0, []
    while not job.done:
        job.feed.push(samples[job.feed.length : int(clock * RATE) // CHUNK * CHUNK])
        if job.feed.length >= len(samples) - CHUNK:
            job.feed.end()
        began = time.process_time()
        model.scheduler.advance(seen=-1)
        taken = time.process_time() - began
        clock, busy = clock + max(taken, CHUNK / RATE), busy + taken
        arrivals += [(clock, word) for update in job.take_updates() for word in update.final]
    return arrivals, busy * RATE / len(samples)


def whole_words(arrivals: list[Arrival]) -> list[Arrival]:
    """Join pieces that have no space between them. A word has come when its last letter has."""
    words: list[Arrival] = []
    for at, piece in arrivals:
        if words and not piece["word"].startswith(" "):
            before, word = words.pop()
            at, end = (at, piece["end"]) if bare(piece["word"]) else (before, word["end"])
            piece = {**word, "word": word["word"] + piece["word"], "end": end}
        words.append((at, piece))
    return words


def cells(case: Case, arrivals: list[Arrival]) -> list[str]:
    """Latency counts from the reference's end of each word that was recognised rightly."""
    recording, (times, words) = case.recording, zip(*whole_words(arrivals), strict=True)
    places = matching_places([bare(w["word"]) for w in words], [bare(w["word"]) for w in recording.words])
    late = [times[found] - recording.words[true]["end"] for found, true in places.items()]
    errors = text_errors(recording, "".join(word["word"] for word in words))
    edges = f"{boundary_errors(recording, words).mean:.1f}" if case.is_hand_timed else "-"
    return [
        str(errors.length),
        *(f"{np.percentile(late, p):.2f}" for p in (50, 95)),
        edges,
        f"{errors.percent:.1f}",
    ]


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=["timit", "hard", "chapters"])
    parser.add_argument("--seconds", type=float, default=120, help="of each set (%(default)s)")
    parser.add_argument("--systems", nargs="+", choices=["wordclock", *PEERS], default=["wordclock"])
    parser.add_argument(
        "--simulate", action="store_true", help="run wordclock on one thread, without waiting"
    )
    arguments = parse(parser)
    figures = "Words", "Median, s", "95%, s", "Edges, ms", "Errors, %", "wordclock on the file, %", "Cores"
    print_header("Set", "Model", "System", *figures)
    for name in arguments.sets:
        case = build_case(arguments.data / name, arguments.seconds, arguments.work)
        language = case.recording.language or "en"
        for size in arguments.models:
            model = wordclock.load_model(size, threads=int(arguments.simulate))
            on_file = text_errors(case.recording, model.transcribe(case.samples, language=language)["text"])
            for system in arguments.systems:
                if arguments.simulate and system not in PEERS:
                    arrivals, cores = simulated(model, case.samples, language)
                else:
                    arrivals, cores = at_real_pace(
                        command_line(system, size, language, arguments), case.samples
                    )
                print_row(
                    name, size, system, *cells(case, arrivals), f"{on_file.percent:.1f}", f"{cores:.2f}"
                )


if __name__ == "__main__":
    main()
