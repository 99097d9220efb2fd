"""Speed on an NVIDIA GPU, from samples in memory to timed words, beside batched transformers.

Without DATA it downloads nothing; see gpu_inputs.py for the checkpoints and the sound.
"""

import argparse
import json
import logging
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import checkout  # noqa: F401
import numpy as np
import torch
from credulous import accept_every_word
from gpu_inputs import (
    END,
    LANGUAGE,
    NOISY_EVERY,
    RATE,
    TEXT_TOKENS,
    control,
    write_checkpoint,
)
from gpu_material import Material, add_material_flags, material_of

import wordclock
from wordclock.asr.checkpoints import find_model
from wordclock.asr.loading import MODELS

HOUR = 3600 * RATE
PEER_BATCHES = 128, 256, 512
FORCED = f"""Forced, because the weights are random:
- The checkpoint's position embeddings dictate the kind of each token, so every window has {TEXT_TOKENS}
  tokens of made-up words and punctuation, and 8 timestamps. Both programs load that checkpoint.
- Its cross-attention moves evenly through the window. It names Spanish, so the aligner reads every letter.
- The sound is synthetic. One minute in {NOISY_EVERY} is noisy, which sends its windows to the VAD.
  That gets about 5% of real audiobooks and talks; its share here is given below.
- The VAD's weights always find speech fairly likely, so no window is dropped and no gap is decoded.
- The fit score is computed, but accepts every word, as it does on clean speech.
- transformers gets full 30 s windows, and makes exactly {TEXT_TOKENS} tokens and no word times."""


def seconds(work: Callable[[], Any], runs: int) -> float:
    """Return the median time of the repeated runs."""
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def counted_run(model: wordclock.Model, samples: np.ndarray) -> str:
    """Transcribe once, which also warms up, and describe the work that the run did."""
    vad, asked = model.scheduler.models.vad, []
    voice = vad.speech_probability
    vad.speech_probability = lambda pieces: asked.append(len(pieces)) or voice(pieces)
    result = model.transcribe(samples)
    del vad.speech_probability
    windows, segments = len(result["windows"]), result["segments"]
    tokens = sum(token < END for segment in segments for token in segment["tokens"]) / windows
    words = [word for segment in segments for word in segment["words"]]
    return (
        f"{windows} windows of {tokens:.1f} tokens, {len(words):,} timed words "
        f"({len({word['word'] for word in words}):,} different), "
        f"VAD on {10 * sum(asked) / result['duration']:.0%} of the audio"
    )


def own_speed(shape: str, model: wordclock.Model, samples: np.ndarray) -> float:
    work = counted_run(model, samples)
    speed = len(samples) / RATE / seconds(lambda: model.transcribe(samples), runs=3)
    print(f"wordclock, {shape}, {len(samples) / HOUR:g} hours: {speed:,.0f}x real time; {work}", flush=True)
    return speed


def clip_time(shape: str, model: wordclock.Model, clip: np.ndarray) -> None:
    taken = seconds(lambda: model.transcribe(clip), runs=7)
    print(f"wordclock, {shape}, one 10 s clip: {1000 * taken:.0f} ms", flush=True)


def peer_speed(material: Material, samples: np.ndarray) -> float:
    """Time transformers from the same samples to tokens, and return its speed at its best batch size."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folder = find_model(material.model, None, MODELS).path
    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder, dtype=torch.float16).cuda()
    extract = transformers.WhisperFeatureExtractor(feature_size=model.config.num_mel_bins)
    windows = np.resize(samples[: max(PEER_BATCHES) * 30 * RATE], (max(PEER_BATCHES), 30 * RATE))
    if material.data:
        names, limits = ("en", "transcribe", "notimestamps"), {"max_new_tokens": 224}
    else:
        names, limits = (
            (LANGUAGE, "transcribe"),
            {"min_new_tokens": TEXT_TOKENS, "max_new_tokens": TEXT_TOKENS},
        )
    start = torch.tensor([list(map(control, ("startoftranscript", *names)))]).cuda()

    def transcribe(size: int, count: int) -> None:
        for batch in windows[:count].reshape(-1, size, 30 * RATE):
            features = extract(list(batch), sampling_rate=RATE, return_tensors="pt", device="cuda")
            mel, prompts = features.input_features.cuda().half(), start.repeat(size, 1)
            # The plain loop: Whisper's own `generate` adds work, and decodes again after timestamps.
            made = transformers.GenerationMixin.generate(
                model, mel, decoder_input_ids=prompts, begin_suppress_tokens=None, **limits
            )
            assert made.shape[1] > 50

    speeds = []
    for size in PEER_BATCHES:
        transcribe(size, size)
        count = max(size, 256)
        speeds.append(30 * count / seconds(partial(transcribe, size, count), runs=1))
        print(
            f"transformers {transformers.__version__}, batch {size}: {speeds[-1]:,.0f}x real time", flush=True
        )
    return max(speeds)


def measure(material: Material, work: Path, hours: float) -> dict[str, int]:
    if not material.data:
        print(FORCED, end="\n\n", flush=True)
        accept_every_word()
    samples, name = material.speech(hours * 3600), Path(material.model).name
    clip, two_hours = samples[: 10 * RATE], samples[: 2 * HOUR]
    model = wordclock.load_model(material.model, "cuda")
    own = own_speed(name, model, samples)
    if hours > 2:
        own_speed(name, model, two_hours)
    clip_time(name, model, clip)
    if material.data:
        own_speed(f"{name}, meetings", model, material.speech(hours * 3600, ("meetings",)))
    else:
        del model
        torch.cuda.empty_cache()
        model = wordclock.load_model(write_checkpoint("large-v3", work / "large-v3", "cuda"), "cuda")
        own_speed("large-v3", model, two_hours)
        clip_time("large-v3", model, clip)
    del model
    torch.cuda.empty_cache()
    return {"wordclock": round(own), "transformers": round(peer_speed(material, samples))}


if __name__ == "__main__":
    add_material_flags(parser := argparse.ArgumentParser(description=__doc__))
    parser.add_argument("--hours", type=float, default=6, help="of sound (%(default)s)")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("this benchmark needs an NVIDIA GPU and a CUDA build of PyTorch")
    logging.getLogger("wordclock").setLevel(logging.ERROR)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(measure(material_of(arguments, Path(scratch)), Path(scratch), arguments.hours)))
