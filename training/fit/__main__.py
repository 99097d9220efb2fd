"""Makes examples with each model, trains the fit score, and measures it on what was held out."""

import argparse
import pickle
from pathlib import Path
from typing import Any

from safetensors.numpy import save_file

import wordclock
from training.fit.examples import examples
from training.fit.languages import fit_language_choice, language_examples
from training.fit.network import fit_network, print_figures
from training.fit.scenes import TEST_LANGUAGES, SceneMaker, load_utterances

SHIPPED = Path(__file__).parents[2] / "src/wordclock/verify/fit.safetensors"


def collect(name: str, data: Path, scenes: int, seed: int) -> dict[str, Any]:
    scheduler, utterances = wordclock.load_model(name).scheduler, load_utterances(data)
    models, size = scheduler.models, min(scheduler.batch_size, 64)
    clips = [each for each in utterances if each.group not in ("en", "song")]
    clips += [each for each in utterances if each.group == "en"][::6]
    return {
        "training": list(examples(models, SceneMaker(data, utterances, False, seed), scenes, size)),
        "test": list(examples(models, SceneMaker(data, utterances, True, seed), scenes // 3, size)),
        "languages": list(language_examples(models, clips, size)),
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m training.fit", description=__doc__)
    parser.add_argument(
        "data", type=Path, help="holds many-speakers/, common-voice/, singing/ and non-speech/"
    )
    parser.add_argument("work", type=Path, help="for each model's examples, which later runs reuse")
    parser.add_argument("--models", nargs="+", default=["base", "turbo"])
    parser.add_argument("--scenes", type=int, default=2000, help="for each model")
    parser.add_argument("--output", type=Path, default=SHIPPED)
    arguments, found = parser.parse_args(), {}
    arguments.work.mkdir(parents=True, exist_ok=True)
    for seed, name in enumerate(arguments.models):
        if not (path := arguments.work / f"{Path(name).name}.pickle").exists():
            path.write_bytes(pickle.dumps(collect(name, arguments.data, arguments.scenes, seed)))
        found[name] = pickle.loads(path.read_bytes())
    weights = fit_network([example for own in found.values() for example in own["training"]], seed=0)
    clips = [
        clip for own in found.values() for clip in own["languages"] if clip.language not in TEST_LANGUAGES
    ]
    save_file({**weights, **fit_language_choice(clips)}, arguments.output)
    for name, own in found.items():
        print(f"\n{name}, on held-out speakers, languages and noises\n")
        print_figures(weights, own["test"])


if __name__ == "__main__":
    main()
