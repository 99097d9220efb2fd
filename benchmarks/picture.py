"""Draws one sentence: its spectrogram, Whisper's attention, and its word edges by three sources."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from cases import read_samples
from console import new_parser, parse
from recordings import TimedWord, load_set

from wordclock import load_model
from wordclock.asr.passage import Line, Passage
from wordclock.asr.whisper.alignment_heads import chosen_heads
from wordclock.asr.whisper.anchors import token_maps
from wordclock.asr.whisper.model import Whisper
from wordclock.asr.whisper.spelling import spell
from wordclock.media.mel import FRAME_RATE, log_mel
from wordclock.options import Options
from wordclock.text.words import split_tokens
from wordclock.timing.classic import aligner as classic
from wordclock.timing.forced import aligner as precise
from wordclock.timing.forced.g2p import pronounce

COLOURS = {"true": "#444444", "precise": "#0072b2", "classic": "#d55e00"}


def new_passage(whisper: Whisper, text: str, seconds: float) -> Passage:
    tokens = whisper.tokenizer.encode(" " + text)
    words = split_tokens(whisper.tokenizer, tokens, [0.0] * len(tokens), "en", Options())
    return Passage(0, "en", Options(), [Line(tokens, 0.0, seconds, words)])


def edges(words: list[TimedWord]) -> np.ndarray:
    return np.array([(word["start"], word["end"]) for word in words])


def draw_words(axes: plt.Axes, timings: dict[str, list[TimedWord]]) -> None:
    labels = []
    for row, (name, words) in enumerate(timings.items()):
        error = 1000 * np.abs(edges(words) - edges(timings["true"])).mean()
        labels.append(name if name == "true" else f"{name}, {error:.0f} ms off")
        for word, (start, end) in zip(timings["true"], edges(words), strict=True):
            axes.barh(row, end - start, 0.75, start, color=COLOURS[name], edgecolor="white")
            axes.text((start + end) / 2, row, word["word"], color="white", ha="center", va="center", size=8)
    axes.set_yticks(range(len(labels)), labels)
    axes.invert_yaxis()
    axes.set_xlabel("seconds")


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--sentence", default="dr1-fvmh0_sa1", help="a recording of timit/ (%(default)s)")
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "docs/timing.png")
    arguments = parse(parser)
    [recording] = load_set(arguments.data / "timit", f"{arguments.sentence}.*")
    whisper = load_model(arguments.models[0]).whisper
    batch = whisper.encode([read_samples(recording.path)])
    [seconds], backend = batch.seconds, whisper.backend
    timings = {"true": recording.words}
    for name, aligner in ("precise", precise), ("classic", classic):
        passage = new_passage(whisper, recording.text, seconds)
        aligner.align(whisper, batch, [passage])
        timings[name] = passage.words
    spelling = spell(whisper.tokenizer, passage, pronounce(passage, 0.0)[1], whisper.dims.n_text_ctx)
    attention = backend.host(token_maps(whisper, batch, [0], [spelling], chosen_heads(whisper)))[0, 1:]
    frames = int(seconds * FRAME_RATE)
    pictures = {
        "mel bands": backend.host(log_mel(backend, batch.power, 80))[0, :frames].T,
        "attention for\neach character": np.sqrt(attention[:, : frames // 2]),
    }
    figure, rows = plt.subplots(3, sharex=True, figsize=(11, 5.6), height_ratios=(3, 3, 2), layout="tight")
    for axes, (label, values) in zip(rows, pictures.items(), strict=False):
        axes.imshow(values, "Greys", origin="lower", aspect="auto", extent=(0, seconds, 0, 1))
        axes.set(ylabel=label, yticks=[])
    for axes in rows:
        for edge in np.unique(edges(recording.words)):
            axes.axvline(edge, color="#009e73", linewidth=0.7, zorder=0.5)
    draw_words(rows[-1], timings)
    figure.savefig(arguments.output, dpi=110)


if __name__ == "__main__":
    main()
