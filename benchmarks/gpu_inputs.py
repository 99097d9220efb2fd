"""What the GPU benchmark runs on, made without a download: checkpoints and speech-like sound.

A checkpoint has a real model's shapes and random weights, except that the decoder's positions carry a
plan: which kind of token comes next. So any program that runs it gets TEXT_TOKENS tokens of text in every
window, with no hook in that program. Which word comes is decided by the random layers and the sound.
"""

import json
from itertools import product
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save, save_file

from wordclock.storage import write_cached
from wordclock.text.languages import LANGUAGES
from wordclock.vad.weights import PREPARED

RATE = 16_000
SHAPES = {  # channels, heads, encoder layers, decoder layers
    "turbo": (1280, 20, 32, 4),
    "large-v3": (1280, 20, 32, 32),
    "toy": (320, 5, 1, 2),
}
VOCABULARY, END, FIRST_STAMP = 51866, 50257, 50365
CONTROLS = ["endoftext", "startoftranscript", *LANGUAGES, "translate", "transcribe"]
CONTROLS += ["startoflm", "startofprev", "nospeech", "notimestamps"]

# 18 words in 25 tokens. Four of these, each between two timestamps, are a window of brisk English.
CLAUSE = [*["word"] * 4, "ending", "word", "word"]
SENTENCE = [*CLAUSE, ",", *CLAUSE, "ending", ",", *CLAUSE, "."]
TEXT_TOKENS = 4 * len(SENTENCE)
PLAN_CHANNELS = 128
FRAMES_A_LETTER = 3.6
# In English the aligner would look for each made-up word's own phones, and report the rest as left out.
# It spells other languages letter by letter instead, which is four times the decoder's work.
LANGUAGE = "es"
BYTE_LETTERS = [*map(chr, [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x144)])]
NOISY_EVERY = 3  # one minute in this many has noise behind it, which sends its windows to the VAD


def vocabulary() -> tuple[dict[str, int], list[tuple[str, str]], dict[str, np.ndarray]]:
    """Return byte-pair tokens of made-up words, their merges, and each kind's ids, commonest first."""
    rng = np.random.default_rng(0)
    ids = {letter: index for index, letter in enumerate(BYTE_LETTERS)}
    merges: list[tuple[str, str]] = []

    def add(text: str) -> int:
        if text not in ids:
            add(text[:-1])
            merges.append((text[:-1], text[-1]))
            ids[text] = len(ids)
        return ids[text]

    kinds = {",": [ids[","]], ".": [ids["."]], "ending": list(map(add, ["ing", "ed", "er", "ly", "es"]))}
    syllables = list(map("".join, product("bcdfghlmnprstvw", "aeiou", ["", "", "n", "r", "s", "t"])))
    words: dict[int, None] = {}
    while len(ids) < END - 12:
        length = 1 + rng.binomial(2, min(len(words) / 600 + 0.05, 0.35))  # common words are short
        words[add("Ġ" + "".join(syllables[i] for i in rng.integers(len(syllables), size=length)))] = None
    while len(ids) < END:
        add("q" * (END + 1 - len(ids)))
    return ids, merges, {kind: np.array(own) for kind, own in (kinds | {"word": list(words)}).items()}


def control(name: str) -> int:
    return END + CONTROLS.index(name)


def plan(kinds: dict[str, np.ndarray]) -> list[np.ndarray]:
    """Return the tokens that may follow each position."""
    steps = [[control(LANGUAGE)], [control("transcribe")]]
    for index in range(4):
        start, end = FIRST_STAMP + 350 * index, FIRST_STAMP + 350 * (index + 1)
        steps += [[start], *(kinds[kind] for kind in SENTENCE), [end]]
    return list(map(np.array, steps + [[END]] * (PLAN_CHANNELS - len(steps))))


def random_weights(shape: str, device: str) -> dict[str, torch.Tensor]:
    width, _, encoder_layers, decoder_layers = SHAPES[shape]
    generator, weights = torch.Generator(device).manual_seed(0), {}

    def add(name: str, *size: int, gain: float = 1.0, bias: bool = True) -> None:
        spread = gain / np.prod(size[1:]) ** 0.5
        weights[f"{name}.weight"] = torch.randn(size, generator=generator, device=device).mul(spread).half()
        if bias:
            weights[f"{name}.bias"] = torch.zeros(size[0], device=device).half()

    def add_norm(name: str) -> None:
        weights[f"{name}.weight"], weights[f"{name}.bias"] = (
            torch.ones(width).half(),
            torch.zeros(width).half(),
        )

    add("encoder.conv1", width, 128, 3, gain=12)
    add("encoder.conv2", width, width, 3)
    for taps in weights["encoder.conv1.weight"], weights["encoder.conv2.weight"]:
        taps -= taps.mean(dim=2, keepdim=True)  # only changes get through, or all windows would read alike
    for name, rows in ("encoder.embed_positions", 1500), ("decoder.embed_positions", 448):
        add(name, rows, width, gain=0.3 * width**0.5, bias=False)
    add("decoder.embed_tokens", VOCABULARY, width, gain=0.3 * width**0.5, bias=False)
    add("proj_out", VOCABULARY, width, gain=18, bias=False)
    for side, layers in ("encoder", encoder_layers), ("decoder", decoder_layers):
        add_norm(f"{side}.layer_norm")
        for block in (f"{side}.layers.{layer}" for layer in range(layers)):
            for attention in ["self_attn", "encoder_attn"][: 1 + (side == "decoder")]:
                add_norm(f"{block}.{attention}_layer_norm")
                loudness = 1.2 if attention == "encoder_attn" else 0.2
                for part, gain in {"q": 1, "k": 1, "v": 1, "out": loudness / layers**0.5}.items():
                    add(f"{block}.{attention}.{part}_proj", width, width, gain=gain, bias=part != "k")
            add_norm(f"{block}.final_layer_norm")
            add(f"{block}.fc1", 4 * width, width)
            add(f"{block}.fc2", width, 4 * width, gain=0.5 / layers**0.5)
    return {name: values.cpu() for name, values in weights.items()}


def write_plan(weights: dict[str, torch.Tensor], steps: list[np.ndarray]) -> None:
    """Make position p set channel p, which nothing else writes to and the output layer reads."""
    for name, values in weights.items():
        if name.startswith("decoder.layers") and name.endswith(("out_proj.weight", "fc2.weight")):
            values[:PLAN_CHANNELS] = 0
    positions, output = weights["decoder.embed_positions.weight"], weights["proj_out.weight"]
    for values in positions, output, weights["decoder.embed_tokens.weight"]:
        values[:, :PLAN_CHANNELS] = 0
    height = positions.shape[1] ** 0.5
    positions[:PLAN_CHANNELS, :PLAN_CHANNELS] = height * torch.eye(PLAN_CHANNELS)
    for position, tokens in enumerate(steps):
        zipf = 600 - 7 * np.log(np.arange(len(tokens)) + 20)
        output[tokens, position] = torch.from_numpy(zipf / height).half()


def write_attention(weights: dict[str, torch.Tensor], heads: int) -> None:
    """Both sides' positions carry one clock, by which cross-attention moves through the window at the pace
    of the spelled text. Random attention would heap the words up and leave most of the sound without any."""
    clock, width = slice(PLAN_CHANNELS, PLAN_CHANNELS + 64), 64 * heads
    sound = [*range(clock.start), *range(clock.stop, width)]
    for name, values in weights.items():
        if name.endswith(("conv2.weight", "out_proj.weight", "fc2.weight")):
            values[clock] = 0
        if name.endswith(("v_proj.weight", "fc1.weight")):
            values[:, clock] = 0
    weights["decoder.embed_tokens.weight"][:, clock] = weights["encoder.embed_positions.weight"][:] = 0
    speeds = torch.randn(32, generator=torch.Generator().manual_seed(0)) / 12
    for side, frames, height in ("encoder", 1, 3.0), ("decoder", FRAMES_A_LETTER, 0.5):
        positions = weights[f"{side}.embed_positions.weight"]
        angles = frames * (torch.arange(len(positions)) - 2.5 * (side == "decoder"))[:, None] * speeds
        positions[:, clock] = torch.cat([angles.sin(), angles.cos()], dim=1) * height * (width / 32) ** 0.5
    for name, values in weights.items():
        if name.endswith(("encoder_attn.q_proj.weight", "encoder_attn.k_proj.weight")):
            values[:] = 0
            values[:, clock] = torch.eye(64).repeat(heads, 1) * 22 / width**0.5
        if name.endswith("encoder_attn.v_proj.weight"):
            # The sound is faint beside the clock, and what all its channels share says nothing.
            values[:, sound] = 20 * (values[:, sound] - values[:, sound].mean(dim=1, keepdim=True))


def write_checkpoint(shape: str, folder: Path, device: str) -> Path:
    """Write a checkpoint in Hugging Face's layout."""
    folder.mkdir()
    ids, merges, kinds = vocabulary()
    controls = {f"<|{name}|>": len(ids) + place for place, name in enumerate(CONTROLS)}
    (folder / "vocab.json").write_text(json.dumps(ids))
    (folder / "added_tokens.json").write_text(json.dumps(controls))
    (folder / "merges.txt").write_text("\n".join(map(" ".join, merges)), "utf-8")
    width, heads, encoder_layers, decoder_layers = SHAPES[shape]
    config = {"model_type": "whisper", "vocab_size": VOCABULARY, "num_mel_bins": 128, "d_model": width}
    config |= {"max_source_positions": 1500, "max_target_positions": 448, "tie_word_embeddings": False}
    config |= {"decoder_start_token_id": END + 1, "eos_token_id": END, "pad_token_id": END}
    for side, layers in ("encoder", encoder_layers), ("decoder", decoder_layers):
        config |= {f"{side}_layers": layers, f"{side}_attention_heads": heads, f"{side}_ffn_dim": 4 * width}
    (folder / "config.json").write_text(json.dumps(config))
    weights = random_weights(shape, device)
    write_plan(weights, plan(kinds))
    write_attention(weights, heads)
    named = {
        name if name == "proj_out.weight" else f"model.{name}": values for name, values in weights.items()
    }
    save_file(named, folder / "model.safetensors", {"format": "pt"})
    return folder


def write_vad(models: Path) -> None:
    """Write VAD weights whose speech probability is always 0.75: too high to drop words, too low to
    have a stretch decoded twice."""
    shapes = {"conv0": (80, 1, 251), "conv1": (60, 80, 5), "conv2": (60, 60, 5)}
    shapes |= {"linear0": (128, 256), "linear1": (128, 128), "linear2": (7, 128)}
    for layer in range(4):
        shapes[f"lstm{layer}.input"] = 1024, 256 if layer else 60
        shapes[f"lstm{layer}.forward"] = shapes[f"lstm{layer}.backward"] = 512, 128
    generator = torch.Generator().manual_seed(0)
    weights = {
        f"{name}.weight": 0.04 * torch.randn(size, generator=generator) for name, size in shapes.items()
    }
    for name, channels in {"wave_norm": 1, "norm0": 80, "norm1": 60, "norm2": 60}.items():
        weights[f"{name}.weight"], weights[f"{name}.bias"] = torch.ones(channels), torch.zeros(channels)
    weights["linear2.bias"] = torch.tensor([0.69, 0, 0, 0, 0, 0, 0])
    write_cached(models / PREPARED, save(weights))


def syllable(rng: np.random.Generator) -> np.ndarray:
    """Synthesise a hiss and then a vowel: the harmonics of a gliding pitch under three formants."""
    time = np.arange(int(rng.uniform(0.1, 0.22) * RATE)) / RATE
    pitch, harmonics = rng.uniform(95, 150), np.arange(1, 30)[:, None]
    formants = rng.uniform([300, 900, 2300], [750, 2200, 3000])
    gains = (1 / (1 + ((harmonics * pitch - formants) / 90) ** 2)) @ [1, 0.5, 0.2]
    vowel = gains @ np.sin(2 * np.pi * harmonics * pitch * (time + rng.uniform(-0.4, 0.4) * time**2))
    hiss = np.diff(rng.normal(size=int(rng.uniform(0.02, 0.09) * RATE))) * rng.uniform(0.01, 0.2)
    return (0.1 * np.concatenate([hiss, vowel * np.hanning(len(time)) ** 0.5])).astype(np.float32)


def speech_like(seconds: float) -> np.ndarray:
    """Synthesise phrases of one to four seconds with pauses between them, as in read speech."""
    rng = np.random.default_rng(0)
    syllables = [syllable(rng) for _ in range(300)]
    samples = np.resize(rng.normal(0, 3e-4, 60 * RATE).astype(np.float32), round(seconds * RATE))
    place = 0
    while place < len(samples):
        phrase = np.concatenate([syllables[index] for index in rng.integers(300, size=rng.integers(5, 19))])
        samples[place : place + len(phrase)] += phrase[: len(samples) - place]
        place += len(phrase) + int(rng.uniform(0.15, 0.7) * RATE)
    for start in range(60 * RATE, len(samples), NOISY_EVERY * 60 * RATE):
        minute = samples[start : start + 60 * RATE]
        minute += 0.012 * rng.standard_normal(len(minute), np.float32)
    return samples
