"""Labels the speech, trains both networks and writes the precise aligner's weights."""

import argparse
import json
import zlib
from collections import defaultdict
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file

from training.accompaniment import accompaniment
from training.acoustic_model import Layers, class_shares, fit_acoustic_model, stored_weights
from training.backgrounds import backgrounds
from training.corpus import Sounds, assemble, load_sounds
from training.examples import Examples
from training.g2p import fit_g2p
from training.landmarks import sharpen
from training.recordings import Recording, load_recordings, save_recordings
from training.self_training import label
from training.transcripts import FOLDERS, Text, texts

SHIPPED = Path(__file__).parents[1] / "src/wordclock/timing/forced"
SOUND_FONT = Path("/usr/share/sounds/sf2/FluidR3_GM.sf2")  # Debian's fluid-soundfont-gm
SYNTHETIC_SENTENCES = 500
KEPT = {"english": 0.98, "world": 0.9, "song": 0.95}
SHARPENED = 0.6  # the network and the landmarks err apart, so a time between them is better than either
BANDS_A_BATCH = 12  # accompaniments for each example of a batch


def is_held_out(speaker: str) -> bool:
    """Tell whether the speaker is among the one in twelve kept for choosing the aligner's constants."""
    return zlib.crc32(speaker.encode()) % 12 == 2


def prepare(data: Path, work: Path, seed: int) -> None:
    """Run the steps that need PocketSphinx, eSpeak NG and word lists, so that training can do without."""
    work.mkdir(parents=True, exist_ok=True)
    if not (work / "english.json").exists():
        from training.teacher import label_speech

        save_recordings(list(label_speech(data)), work / "english.json")
    if not (work / "dictionaries.json").exists():
        from training.dictionaries import dictionaries

        found = dictionaries(data, load_recordings(work / "english.json"))
        (work / "dictionaries.json").write_text(json.dumps(found))
    if not (work / "synthetic.json").exists():
        from training.synthetic import synthesise

        words, random = json.loads((work / "dictionaries.json").read_text()), np.random.default_rng(seed)
        save_recordings(list(synthesise(words, SYNTHETIC_SENTENCES, work, random)), work / "synthetic.json")


def all_sounds(pool: Executor, recordings: list[Recording], data: Path, work: Path, seed: int) -> Sounds:
    files = defaultdict(list)
    for recording in recordings:
        files[recording.path].append(recording)
    folders = [work if own[0].speaker == "synthetic" else data for own in files.values()]
    return {
        key: sound
        for own in pool.map(load_sounds, folders, files.values(), count(seed))
        for key, sound in own.items()
    }


def sharpened(pool: Executor, recordings: list[Recording], sounds: Sounds, share: float) -> list[Recording]:
    """Move each border this share of the way to its landmark."""
    clean = (sounds[each.path, each.start][0] for each in recordings)
    phones = pool.map(partial(sharpen, share=share), clean, (each.phones for each in recordings), chunksize=8)
    return [replace(recording, phones=own) for recording, own in zip(recordings, phones, strict=True)]


def train(arguments: argparse.Namespace, pool: Executor) -> None:
    """Train in rounds. After each, the network labels the real recordings anew for the next."""
    data, work, random = arguments.data, arguments.work, np.random.default_rng(arguments.seed)
    english = [each for each in load_recordings(work / "english.json") if not is_held_out(each.speaker)]
    synthetic = load_recordings(work / "synthetic.json")
    untimed = {
        kind: [t for t in texts(data, kind) if not is_held_out(t.recording.speaker)] for kind in FOLDERS
    }
    everything = [*english, *synthetic, *(text.recording for own in untimed.values() for text in own)]
    untimed["english"] = [Text(each, "en", []) for each in english]
    sounds = all_sounds(pool, everything, data, work, arguments.seed)
    kinds = {"english": sharpened(pool, english, sounds, 1), "synthetic": synthetic}
    seeds = random.integers(2**32, size=BANDS_A_BATCH * arguments.batch)
    bands = pool.map(partial(accompaniment, arguments.sound_font), seeds, chunksize=8)
    crowd = np.concatenate([sounds[each.path, each.start][0] for each in english[::4]], dtype=np.float32)
    others = backgrounds(data, crowd, random, arguments.batch).astype(np.float16)
    noises, layers = torch.as_tensor(np.stack([*bands, *others])), Layers()
    for done, steps in enumerate(arguments.steps, 1):
        examples = Examples(assemble(kinds, sounds, random), noises, len(seeds), arguments.batch)
        fit_acoustic_model(layers, examples, steps)
        shares = class_shares(examples)
        save_file(dict(stored_weights(layers, shares)), SHIPPED / "precise.safetensors")
        if done < len(arguments.steps):
            kinds |= {kind: label(layers, shares, own, sounds, KEPT[kind]) for kind, own in untimed.items()}
            kinds |= {kind: sharpened(pool, kinds[kind], sounds, SHARPENED) for kind in ("english", "world")}
            print("recordings:", {kind: len(own) for kind, own in kinds.items()}, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m training", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of recordings that docs/timing.md lists")
    parser.add_argument("work", type=Path, help="for labels and synthetic speech, which later runs reuse")
    parser.add_argument("--sound-font", type=Path, default=SOUND_FONT)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, nargs="+", default=[2300, 3300, 23600], help="of each round")
    parser.add_argument("--batch", type=int, default=128)
    parser.add_argument("--g2p-steps", type=int, default=4000, help="0 keeps the G2P network")
    arguments = parser.parse_args()
    prepare(arguments.data, arguments.work, arguments.seed)
    with ProcessPoolExecutor() as pool:
        pool.submit(int).result()  # the workers must start before CUDA does
        torch.manual_seed(arguments.seed)
        torch.set_float32_matmul_precision("high")
        torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
        if arguments.g2p_steps:
            words = json.loads((arguments.work / "dictionaries.json").read_text())
            save_file(dict(fit_g2p(words, arguments.g2p_steps)), SHIPPED / "g2p.safetensors")
        train(arguments, pool)


if __name__ == "__main__":
    main()
