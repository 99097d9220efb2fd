"""Parakeet on an NVIDIA GPU, from real speech in memory to timed words, beside batched transformers."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from gpu import HOUR, RATE, seconds
from recordings import load_set
from torch import Tensor

import wordclock
from wordclock.asr.checkpoints import find_model
from wordclock.asr.loading import MODELS
from wordclock.options import Options
from wordclock.windows.plan import plan

SETS = "chapters", "hard", "talks"
PEER_BATCHES = 64, 128, 256


def peer_features(extractor: Any, windows: Sequence[np.ndarray], device: str) -> tuple[Tensor, Tensor]:
    """Return the features and their mask. transformers would pad and standardise on the host, far slower."""
    x = torch.nn.utils.rnn.pad_sequence([torch.tensor(w, device=device) for w in windows], batch_first=True)
    lengths = torch.tensor([[len(window)] for window in windows], device=device)
    x[:, 1:] -= extractor.preemphasis * x[:, :-1]
    x *= torch.arange(x.shape[1], device=device) < lengths
    mel = extractor._torch_extract_fbank_features(x, device)
    mask = torch.arange(mel.shape[1], device=device) < lengths // extractor.hop_length
    counts = mask.sum(dim=1)[:, None, None]
    mel = (mel - (mel * mask[..., None]).sum(dim=1, keepdim=True) / counts) * mask[..., None]
    return mel / ((mel.square().sum(dim=1, keepdim=True) / (counts - 1)).sqrt() + 1e-5), mask


def load_peer(folder: Path, dtype: torch.dtype, device: str) -> Callable[[Sequence[np.ndarray]], list[str]]:
    """Return transformers' way from a batch of windows to their texts."""
    transformers.logging.set_verbosity_error()
    processor = transformers.AutoProcessor.from_pretrained(folder)
    model = transformers.ParakeetForTDT.from_pretrained(folder, dtype=dtype).to(device)

    def transcribe(windows: Sequence[np.ndarray]) -> list[str]:
        mel, mask = peer_features(processor.feature_extractor, windows, device)
        found = model.generate(input_features=mel.to(dtype), attention_mask=mask, max_new_tokens=1000)
        return processor.batch_decode(found.sequences, skip_special_tokens=True)

    return transcribe


def own_speed(name: str, samples: np.ndarray) -> None:
    model = wordclock.load_model(name, "cuda")
    words = sum(len(segment["words"]) for segment in model.transcribe(samples)["segments"])
    speed = len(samples) / RATE / seconds(lambda: model.transcribe(samples), runs=3)
    print(
        f"wordclock, {len(samples) / HOUR:g} hours, {words:,} timed words: {speed:,.0f}x real time",
        flush=True,
    )
    clip = seconds(lambda: model.transcribe(samples[: 10 * RATE]), runs=7)
    print(f"wordclock, one 10 s clip: {1000 * clip:.0f} ms", flush=True)


def peer_speeds(name: str, samples: np.ndarray) -> None:
    """transformers gets wordclock's windows, already cut, and gives no word times."""
    transcribe = load_peer(find_model(name, None, MODELS).path, torch.float16, "cuda")
    windows = [clip.samples for clip in plan([np.resize(samples, 5 * HOUR)], Options())]
    for size in PEER_BATCHES:
        transcribe(batch := windows[:size])
        speed = sum(map(len, batch)) / RATE / seconds(lambda batch=batch: transcribe(batch), runs=1)
        print(f"transformers {transformers.__version__}, batch {size}: {speed:,.0f}x real time", flush=True)


def read_speech(data: Path, hours: float) -> np.ndarray:
    """Return the English sets end to end, repeated to this length."""
    parts = [np.asarray(wordclock.load_audio(each.path)) for name in SETS for each in load_set(data / name)]
    return np.resize(np.concatenate(parts), round(hours * HOUR))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of labelled recordings")
    parser.add_argument("--model", default="parakeet", help="a name or a folder (%(default)s)")
    parser.add_argument("--hours", type=float, default=12, help="of sound (%(default)s)")
    arguments = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}", flush=True)
    speech = read_speech(arguments.data, arguments.hours)
    own_speed(arguments.model, speech)
    torch.cuda.empty_cache()
    peer_speeds(arguments.model, speech)
