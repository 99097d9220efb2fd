"""A small Parakeet checkpoint with seeded random weights, and what transformers makes of it.

`python tests/small_parakeet.py`, with transformers installed, writes those results to small_parakeet.npz.
Unlike the published model, this one has biases everywhere, 80 bands and a scaled input.
"""

import json
import string
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from safetensors.numpy import save_file

RESULTS = Path(__file__).with_suffix(".npz")
PIECES = ["<unk>", "<s>", "<pad>", "▁", ".", *string.ascii_lowercase, "▁a", "▁t", "th"]
BANDS, CHANNELS, WIDTH, HEADS, HIDDEN, DECODER = 80, 32, 128, 2, 256, 32
LENGTHS = 90_000, 4_321, 20_480  # samples: over one block of attention, a scrap, and whole frames
CONFIG = {
    "model_type": "parakeet_tdt",
    "vocab_size": len(PIECES) + 1,
    "blank_token_id": len(PIECES),
    "pad_token_id": 2,
    "decoder_hidden_size": DECODER,
    "num_decoder_layers": 2,
    "durations": [0, 1, 2, 3],
    "encoder_config": {
        "model_type": "parakeet_encoder",
        "num_mel_bins": BANDS,
        "subsampling_factor": 8,
        "subsampling_conv_channels": CHANNELS,
        "hidden_size": WIDTH,
        "intermediate_size": HIDDEN,
        "num_attention_heads": HEADS,
        "num_hidden_layers": 2,
        "scale_input": True,
    },
}


def layer_shapes():
    shapes = {f"encoder.subsampling.layers.{n}": (CHANNELS, 1, 3, 3) for n in (0, 2, 5)}
    shapes |= {f"encoder.subsampling.layers.{n}": (CHANNELS, CHANNELS, 1, 1) for n in (3, 6)}
    shapes |= {
        "encoder.subsampling.linear": (WIDTH, CHANNELS * BANDS // 8),
        "encoder_projector": (DECODER, WIDTH),
    }
    shapes |= {"decoder.decoder_projector": (DECODER, DECODER), "joint.head": (len(PIECES) + 5, DECODER)}
    block = {f"self_attn.{letter}_proj": (WIDTH, WIDTH) for letter in "qkvo"}
    block |= {f"feed_forward{n}.linear1": (HIDDEN, WIDTH) for n in (1, 2)}
    block |= {f"feed_forward{n}.linear2": (WIDTH, HIDDEN) for n in (1, 2)}
    block |= {f"conv.pointwise_conv{n}": ((3 - n) * WIDTH, WIDTH, 1) for n in (1, 2)}
    block |= {
        f"norm_{part}": (WIDTH,) for part in ("feed_forward1", "self_att", "conv", "feed_forward2", "out")
    }
    block |= {"conv.depthwise_conv": (WIDTH, 1, 9), "conv.norm": (WIDTH,)}
    return shapes | {f"encoder.layers.{n}.{name}": shape for n in range(2) for name, shape in block.items()}


def tensors():
    random, found = np.random.RandomState(5), {}  # this generator's numbers never change
    for name, shape in layer_shapes().items():
        weight = random.randn(*shape)
        found[f"{name}.weight"] = weight / weight[0].size ** 0.5 if shape[1:] else 1 + weight / 5
        found[f"{name}.bias"] = random.randn(shape[0]) / 10
    for n in range(2):
        block = f"encoder.layers.{n}"
        found[f"{block}.self_attn.relative_k_proj.weight"] = random.randn(WIDTH, WIDTH) / 4
        found |= {f"{block}.self_attn.bias_{x}": random.randn(HEADS, WIDTH // HEADS) / 2 for x in "uv"}
        found[f"{block}.conv.norm.running_mean"] = random.randn(WIDTH) / 5
        found[f"{block}.conv.norm.running_var"] = random.uniform(0.2, 1, WIDTH)
        for source in "ih", "hh":
            found[f"decoder.lstm.weight_{source}_l{n}"] = random.randn(4 * DECODER, DECODER) / 2
            found[f"decoder.lstm.bias_{source}_l{n}"] = random.randn(4 * DECODER) / 10
    found["decoder.embedding.weight"] = random.randn(len(PIECES) + 1, DECODER)
    found["decoder.decoder_projector.weight"] *= 3
    found["encoder_projector.weight"] /= 2
    found["encoder.subsampling.linear.weight"] /= WIDTH**0.5
    found["encoder.subsampling.linear.bias"] /= WIDTH**0.5
    found["joint.head.bias"][len(PIECES) :] += 1, -0.8, 0.5, 0, 0  # some blanks, and no long stay in a frame
    return {name: values.astype(np.float32) for name, values in found.items()}


def write_checkpoint(folder, **changes):
    folder.mkdir(exist_ok=True)
    merges = [["▁", "a"], ["▁", "t"], ["t", "h"]]
    model = {"type": "BPE", "vocab": {piece: n for n, piece in enumerate(PIECES)}, "merges": merges}
    (folder / "tokenizer.json").write_text(json.dumps({"model": model}))
    (folder / "config.json").write_text(json.dumps(CONFIG | changes))
    save_file(tensors(), folder / "model.safetensors")
    return folder


def sounds():
    """Return noise and a tone whose level and pitch wander."""
    random, found = np.random.RandomState(1), []
    for length in LENGTHS:
        level, pitch = (
            np.interp(np.arange(length) / 900, np.arange(200), random.rand(200)) for _ in range(2)
        )
        found.append((level**3 * random.randn(length) / 9 + np.sin(np.cumsum(pitch)) / 5).astype(np.float32))
    return found


def transformers_results():
    import torch
    from transformers import ParakeetFeatureExtractor, ParakeetForTDT

    with TemporaryDirectory() as folder:
        model = ParakeetForTDT.from_pretrained(write_checkpoint(Path(folder))).eval()
    size, results = CONFIG["vocab_size"], {}
    for n, sound in enumerate(sounds()):
        inputs = ParakeetFeatureExtractor(BANDS)(sound, sampling_rate=16_000, return_tensors="pt")
        with torch.no_grad():
            encoded = model.get_audio_features(**inputs)
            found = model.generate(
                **inputs, decoder_start_token_id=size - 1, suppress_tokens=[*range(size, size + 4)]
            )
        tokens, durations = found.sequences[0].numpy(), found.durations[0].numpy()
        results[f"features{n}"] = inputs.input_features[inputs.attention_mask][
            :: 1 + len(sound) // 5000
        ].numpy()
        results[f"frames{n}"] = encoded.pooler_output[encoded.attention_mask.bool()].numpy()
        results[f"emitted{n}"] = np.stack([tokens, durations.cumsum() - durations])[:, tokens != size - 1]
    return results


if __name__ == "__main__":
    np.savez_compressed(RESULTS, **transformers_results())
