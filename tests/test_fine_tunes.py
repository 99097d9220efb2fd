"""Checkpoints as fine-tuning leaves them, made by editing tiny."""

import json

import numpy as np
import pytest
from oracle import model_folder
from safetensors.numpy import load_file, save_file
from speech import say

import wordclock

TEXT = "Please open the window and close the door."
EMBEDDING = "model.decoder.embed_tokens.weight"


class FineTune:
    def __init__(self, folder):
        self.folder, source = folder, model_folder("tiny")
        names = "config", "generation_config", "tokenizer"
        self.files = {name: json.loads((source / f"{name}.json").read_bytes()) for name in names}
        self.weights = load_file(source / "model.safetensors")

    def add(self, content, like, special=False):
        """Add a token that the network takes for another one, and prefers to it."""
        tokenizer, table = self.files["tokenizer"], self.weights[EMBEDDING].copy()
        ids = tokenizer["model"]["vocab"] | {
            each["content"]: each["id"] for each in tokenizer["added_tokens"]
        }
        row, table[ids[like]] = table[ids[like]].copy(), table.mean(axis=0)
        self.weights[EMBEDDING], self.files["config"]["vocab_size"] = np.vstack([table, row]), len(table) + 1
        entry = {"id": len(table), "content": content, "special": special}
        tokenizer["added_tokens"].append(tokenizer["added_tokens"][-1] | entry)

    def load(self):
        for name, content in self.files.items():
            (self.folder / f"{name}.json").write_text(json.dumps(content))
        save_file(self.weights, self.folder / "model.safetensors")
        return wordclock.load_model(self.folder, "cpu", precision="full")


@pytest.fixture
def tuned(tmp_path):
    return FineTune(tmp_path)


@pytest.mark.parametrize("has_timestamps", [True, False])
def test_added_tokens_are_text_with_times(tuned, has_timestamps):
    if not has_timestamps:  # as after resizing to the length of a tokenizer from before they were listed
        tuned.weights[EMBEDDING] = tuned.weights[EMBEDDING][:50364]
        del tuned.files["tokenizer"]["added_tokens"][-1501:]
    tuned.add(" wíndow", like="Ġwindow")
    tuned.add("<stop>", like=".", special=True)
    model, samples = tuned.load(), say(TEXT, "en-gb", 150)
    untuned = wordclock.load_model("tiny", "cpu", precision="full")
    plain = untuned.transcribe(samples, language="en", without_timestamps=not has_timestamps)["text"]
    result, expected = model.transcribe(samples, language="en"), plain.replace("window", "wíndow").rstrip(".")
    assert result["text"] == expected and plain.endswith(".")
    aligned = model.align(samples, expected, language="en")
    for words in result["segments"][0]["words"], aligned["segments"][0]["words"]:
        assert words[3]["word"].startswith(" wíndow") and words[3]["end"] - words[3]["start"] > 0.25
        assert words[3]["probability"] > 0.3


@pytest.mark.parametrize(
    ("generation", "config", "language"),
    [
        ({"language": "german"}, {}, "de"),
        ({"language": "<|fr|>", "forced_decoder_ids": None}, {}, "fr"),
        ({"forced_decoder_ids": [[1, 50261], [2, 50359]]}, {}, "de"),
        ({"forced_decoder_ids": None}, {"forced_decoder_ids": [[1, 50262]]}, "es"),
        ({"language": "xx"}, {}, "xx"),
    ],
)
def test_the_configured_language_is_the_default(tuned, generation, config, language):
    tuned.files["generation_config"] |= generation
    tuned.files["config"] |= config
    if language == "xx":
        tuned.add("<|xx|>", like="<|de|>", special=True)
    model, samples = tuned.load(), say("Thank you very much.", "en-gb", 150)
    options = {"word_timestamps": False, "temperature": (0,), "sample_len": 12}
    found = [model.transcribe(samples, language=given, **options)["language"] for given in (None, "auto")]
    assert found == [language, "en"]


def test_a_checkpoint_without_tokenizer_or_settings_has_the_published_ones(tuned):
    del tuned.files["tokenizer"], tuned.files["generation_config"]
    model = tuned.load()
    assert model.transcribe(say(TEXT, "en-gb", 150))["text"].strip().replace(",", "") == TEXT
    assert model.recognizer.default_language is None
