"""Parakeet on the CPU: its speed beside turbo and other runtimes, and its agreement with transformers."""

import argparse
import json
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from console import new_parser, parse, print_header, print_row
from huggingface_hub import snapshot_download
from recordings import Recording, load_set
from scoring import total_errors
from systems import HERE, Measurement, Run, execute, measure, program, stopwatch

import wordclock
from wordclock.asr.loading import MODELS
from wordclock.asr.parakeet.features import features
from wordclock.asr.pins import PINS
from wordclock.options import Options
from wordclock.windows.plan import plan

OWN, PEERS = ["parakeet", "turbo"], ["onnxruntime", "openvino", "transformers"]


def checkpoint() -> str:
    """Fetch wordclock's revision, with the files that only transformers reads."""
    name = MODELS["parakeet"]
    return snapshot_download(name, revision=PINS[name], allow_patterns=["*.json", "model.safetensors"])


def windows_of(recording: Recording) -> list[np.ndarray]:
    """Cut a recording where wordclock does. One that fits a window stays whole."""
    samples = np.asarray(wordclock.load_audio(recording.path))
    return [samples] if len(samples) <= 30 * 16_000 else [c.samples for c in plan([samples], Options())]


class PeerInputs:
    def __init__(self, recordings: Sequence[Recording], work: Path) -> None:
        self.work, self.folder = work, work / "outputs" / "parakeet"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.windows = list(map(windows_of, recordings))
        np.savez(self.folder / "windows.npz", *(window for own in self.windows for window in own))

    def command(self, action: str, given: str, out: str) -> list[str | Path]:
        script = [program("python", "parakeet", self.work), HERE / "parakeet_peers.py"]
        return [
            *script,
            action,
            checkpoint(),
            self.folder / "exported",
            self.folder / given,
            self.folder / out,
        ]

    def measure(self, peer: str) -> Measurement:
        given = "windows.npz" if peer == "transformers" else "features.npz"
        if peer != "transformers":
            execute(self.command("features", "windows.npz", given))
            if not (self.folder / "exported" / "encoder.xml").exists():
                execute(self.command("export", given, "none"))
        cost, megabytes = stopwatch(self.command(peer, given, f"{peer}.json"))
        texts = iter(json.loads((self.folder / f"{peer}.json").read_text()))
        return Measurement(cost, megabytes, [{"text": " ".join(islice(texts, len(w)))} for w in self.windows])


def print_parity(inputs: PeerInputs) -> None:
    """Compare the first window with what transformers left, both in float32."""
    recognizer = wordclock.load_model("parakeet", "cpu", precision="full").recognizer
    expected, window = np.load(inputs.folder / "transformers.npz"), inputs.windows[0][0]
    samples = recognizer.backend.stacked([window], -(-len(window) // 160) * 160)
    mel, valid = features(recognizer.backend, samples, [len(window)], recognizer.config.bands)
    batch = recognizer.encode([window])
    for name, found in ("features", mel[valid]), ("frames", batch.frames):
        print(f"Largest difference in the {name}: {abs(found - expected[name][: len(found)]).max():.1e}")
    text = "".join(recognizer.pieces(batch.hypotheses[0])).strip()
    print("The same text:", text == json.loads((inputs.folder / "transformers.json").read_text())[0])


def print_set(name: str, arguments: argparse.Namespace) -> None:
    recordings = load_set(arguments.data / name, arguments.files)
    inputs, duration = PeerInputs(recordings, arguments.work), sum(each.duration for each in recordings)
    for system in arguments.systems:
        run = Run("wordclock", system, recordings, arguments.flags)
        found = measure(run, arguments.work) if system in OWN else inputs.measure(system)
        figures = f"{found.seconds:.1f}", f"{duration / found.seconds:.1f}", f"{found.megabytes:.0f}"
        print_row(name, system, *figures, f"{total_errors(recordings, found.results).percent:.2f}")
    if arguments.parity and "transformers" in arguments.systems:
        print_parity(inputs)


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument(
        "--sets", nargs="+", default=["talks"], help="folders such as hard or common-voice/de"
    )
    parser.add_argument("--files", default="*", help="only file names that match this pattern")
    parser.add_argument("--systems", nargs="+", choices=OWN + PEERS, default=OWN + PEERS)
    parser.add_argument("--parity", action="store_true", help="compare full precision with transformers")
    arguments = parse(parser)
    print_header("Set", "System", "Seconds", "Times real time", "Peak MB", "Error rate, %")
    for name in arguments.sets:
        print_set(name, arguments)


if __name__ == "__main__":
    main()
