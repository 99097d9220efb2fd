"""A Parakeet checkpoint in Hugging Face's layout: its sizes, tokenizer, languages and weights."""

from functools import partial
from typing import NamedTuple

from wordclock.asr.checkpoints import ModelFolder, NetworkWeights, reading
from wordclock.asr.parakeet.config import ParakeetConfig, read_config
from wordclock.asr.parakeet.tokenizer import PieceTokenizer
from wordclock.asr.parakeet.weights import network_tensors
from wordclock.backends.base import Weights
from wordclock.text.languages import LANGUAGES

EUROPEAN = "en bg cs da de el es et fi fr hr hu it lt lv mt nl pl pt ro ru sk sl sv uk"
EUROPEAN_LETTERS = frozenset("ħőλжї")  # Maltese, Hungarian, Greek, Russian and Ukrainian


class ParakeetCheckpoint(NamedTuple):
    config: ParakeetConfig
    tokenizer: PieceTokenizer
    languages: list[str]
    weights: Weights


def read_checkpoint(folder: ModelFolder) -> ParakeetCheckpoint:
    with reading(folder.name):
        config = read_config(folder.config)
        tokenizer = PieceTokenizer(folder.name, folder.path / "tokenizer.json", config.vocabulary)
        languages = folder.config.get("languages") or vocabulary_languages(tokenizer)
        if not isinstance(languages, list) or not set(languages) <= set(LANGUAGES):
            raise ValueError(f'its languages must be a list of codes such as ["de", "en"], not {languages}')
    weights = NetworkWeights(folder.name, folder.weight_paths, partial(network_tensors, config))
    return ParakeetCheckpoint(config, tokenizer, languages, weights)


def vocabulary_languages(tokenizer: PieceTokenizer) -> list[str]:
    """Tell a checkpoint's languages by its letters, since its files do not list them."""
    if tokenizer.characters >= EUROPEAN_LETTERS:
        return EUROPEAN.split()
    return (
        ["en"] if all(each.isascii() or not each.isalpha() for each in tokenizer.characters) else [*LANGUAGES]
    )
