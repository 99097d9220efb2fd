"""Makes examples with each model, trains the fit score, and measures it on what was held out.

WORK keeps the scenes and the recognisers' texts, so after a change to the aligner only it has to run again.
"""

import argparse
import pickle
import zlib
from collections.abc import Callable
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

import wordclock
from training.fit.examples import Example, examples, write_round
from training.fit.languages import LanguageExample, aligned_candidates, fit_language_choice, language_examples
from training.fit.network import fit_network, print_figures
from training.fit.scenes import TEST_LANGUAGES, SceneMaker, load_utterances
from wordclock.pipeline.base import Models

SOURCE = Path(wordclock.__file__).parent
ROUNDS = "base:48", "turbo:13", "parakeet:5"  # of about 64 scenes each
BATCH_SIZE = 8

utterances = cache(load_utterances)


@cache
def scene_maker(data: Path, is_test: bool) -> SceneMaker:
    return SceneMaker(data, utterances(data), is_test, seed=0)


class Collection:
    """One model's examples. Each piece is made once, and the model is loaded only if one is missing."""

    def __init__(self, name: str, data: Path, work: Path) -> None:
        self.name, self.data, self.work = name, data, work
        files = sorted(path for path in (SOURCE / "timing/forced").iterdir() if path.is_file())
        self.aligner = f"{zlib.crc32(b''.join(map(Path.read_bytes, files))):08x}"

    @cached_property
    def models(self) -> Models:
        return wordclock.load_model(self.name).scheduler.models

    def examples(self, part: str, rounds: int) -> list[Example]:
        """`part` is "training" or "test"."""
        return [
            example
            for number in range(rounds)
            for example in self._kept(f"{part}-{number}.{self.aligner}", partial(self._round, part, number))
        ]

    def languages(self) -> list[LanguageExample]:
        def aligned() -> list[LanguageExample]:
            clips = [each for each in utterances(self.data) if each.group not in ("en", "song")]
            clips += [each for each in utterances(self.data) if each.group == "en"][::6]
            texts = self._kept(
                "languages.texts", lambda: list(language_examples(self.models, clips, BATCH_SIZE))
            )
            return list(aligned_candidates(self.models.recognizer, clips, texts, BATCH_SIZE))

        return self._kept(f"languages.{self.aligner}", aligned)

    def _round(self, part: str, number: int) -> list[Example]:
        def written() -> list:
            maker = scene_maker(self.data, part == "test")
            maker.random = np.random.default_rng([sum(map(ord, self.name + part)), number])
            return list(write_round(self.models, maker, BATCH_SIZE))

        batches = self._kept(f"{part}-{number}.texts", written)
        return [example for batch in batches for example in examples(self.models.recognizer, batch)]

    def _kept(self, name: str, make: Callable[[], Any]) -> Any:
        if not (path := self.work / f"{Path(self.name).name}-{name}").exists():
            path.write_bytes(pickle.dumps(make()))
        return pickle.loads(path.read_bytes())


def main() -> None:
    parser = argparse.ArgumentParser("python -m training.fit", description=__doc__)
    parser.add_argument(
        "data", type=Path, help="holds many-speakers/, common-voice/, singing/ and non-speech/"
    )
    parser.add_argument("work", type=Path, help="for each model's examples, which later runs reuse")
    parser.add_argument("--models", nargs="+", default=ROUNDS, metavar="NAME:ROUNDS")
    parser.add_argument("--language_models", nargs="+", default=["base", "turbo"], metavar="NAME")
    parser.add_argument("--output", type=Path, default=SOURCE / "verify/fit.safetensors")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    collection = cache(partial(Collection, data=arguments.data, work=arguments.work))
    rounds = {name: int(count) for name, _, count in (each.rpartition(":") for each in arguments.models)}
    weights = fit_network(
        [e for name in rounds for e in collection(name).examples("training", rounds[name])], 0
    )
    clips = [clip for name in arguments.language_models for clip in collection(name).languages()]
    choice = fit_language_choice([clip for clip in clips if clip.language not in TEST_LANGUAGES])
    save_file({**weights, **choice}, arguments.output)
    for name, count in rounds.items():
        print(f"\n{name}, on held-out speakers, languages and noises\n")
        print_figures(weights, collection(name).examples("test", count // 4 + 1))


if __name__ == "__main__":
    main()
