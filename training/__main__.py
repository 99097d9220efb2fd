"""Labels the speech, trains both networks and writes the precise aligner's weights."""

import argparse
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save_file

from training.acoustic_model import fit_acoustic_model
from training.backgrounds import backgrounds
from training.corpus import assemble
from training.examples import Examples
from training.recordings import Recording, load_recordings, save_recordings

SHIPPED = Path(__file__).parents[1] / "src/wordclock/timing/forced/precise.safetensors"
SYNTHETIC_SENTENCES = 200


def is_held_out(speaker: str) -> bool:
    """Tell whether the speaker is among the one in twelve kept for choosing the aligner's constants."""
    return zlib.crc32(speaker.encode()) % 12 == 2


def prepare(data: Path, work: Path, seed: int, g2p_steps: int) -> None:
    """Run the steps that need PocketSphinx and eSpeak NG, so that training can run without them."""
    work.mkdir(parents=True, exist_ok=True)
    if not (work / "real.json").exists():
        from training.teacher import label_speech

        save_recordings(list(label_speech(data)), work / "real.json")
    texts = [recording.words for recording in load_recordings(work / "real.json")]
    if not (work / "synthetic.json").exists():
        from training.synthetic import synthesise

        random = np.random.default_rng(seed)
        chosen = [texts[index][:20] for index in random.permutation(len(texts))[:SYNTHETIC_SENTENCES]]
        save_recordings(list(synthesise(chosen, work, random)), work / "synthetic.json")
    if not (work / "g2p.safetensors").exists():
        from training.g2p import fit_g2p

        torch.manual_seed(seed)
        weights = fit_g2p(Counter(word for words in texts for word in words), g2p_steps)
        save_file(dict(weights), work / "g2p.safetensors")


def training_recordings(work: Path) -> list[Recording]:
    real = [
        recording for recording in load_recordings(work / "real.json") if not is_held_out(recording.speaker)
    ]
    return real + load_recordings(work / "synthetic.json")


def main() -> None:
    parser = argparse.ArgumentParser("python -m training", description=__doc__)
    parser.add_argument("data", type=Path, help="holds many-speakers/, chapters/ and non-speech/")
    parser.add_argument("work", type=Path, help="for labels and synthetic speech, which later runs reuse")
    parser.add_argument("--output", type=Path, default=SHIPPED)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=6000)
    parser.add_argument("--batch", type=int, default=128)
    parser.add_argument("--g2p-steps", type=int, default=4000)
    arguments = parser.parse_args()
    prepare(arguments.data, arguments.work, arguments.seed, arguments.g2p_steps)
    random = np.random.default_rng(arguments.seed)
    corpus = assemble(training_recordings(arguments.work), arguments.data, arguments.work, random)
    noises = backgrounds(arguments.data, corpus.sounds[0], random, arguments.batch)
    torch.manual_seed(arguments.seed)
    torch.set_float32_matmul_precision("high")
    torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
    weights = fit_acoustic_model(Examples(corpus, noises, arguments.batch), arguments.steps)
    save_file({**weights, **load_file(arguments.work / "g2p.safetensors")}, arguments.output)


if __name__ == "__main__":
    main()
