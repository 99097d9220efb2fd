"""Run one peer on some files, in its own environment, and write each result as wordclock would."""

import argparse
import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

Transcriber = Callable[[str], dict[str, Any]]
BATCH_SIZE = 8
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()

# From the names in a Hugging Face checkpoint to those in openai-whisper's network.
RENAMED_WEIGHTS = {
    r"^model\.": "",
    r"\.layers\.": ".blocks.",
    r"^encoder\.layer_norm": "encoder.ln_post",
    r"^decoder\.layer_norm": "decoder.ln",
    r"final_layer_norm": "mlp_ln",
    r"_layer_norm": "_ln",
    r"self_attn": "attn",
    r"encoder_attn": "cross_attn",
    r"q_proj": "query",
    r"k_proj": "key",
    r"v_proj": "value",
    r"out_proj": "out",
    r"fc1": "mlp.0",
    r"fc2": "mlp.2",
    r"embed_tokens": "token_embedding",
    r"embed_positions\.weight": "positional_embedding",
}


def faster_whisper(options: argparse.Namespace) -> Transcriber:
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    model = WhisperModel(options.model, device="cpu", compute_type="int8", cpu_threads=CORES)
    settings = {name: getattr(options, name) for name in ("language", "task", "beam_size", "word_timestamps")}

    def transcribe(path: str) -> dict[str, Any]:
        if options.condition_on_previous_text:  # its batched pipeline cannot do this
            found, _ = model.transcribe(path, condition_on_previous_text=True, vad_filter=True, **settings)
        else:
            found, _ = BatchedInferencePipeline(model).transcribe(path, batch_size=BATCH_SIZE, **settings)
        segments = list(found)
        words = [vars(word) for segment in segments for word in segment.words or ()]
        return {"text": "".join(segment.text for segment in segments), "segments": [{"words": words}]}

    return transcribe


def genai(options: argparse.Namespace) -> Transcriber:
    import av
    import numpy as np
    from openvino_genai import WhisperPipeline

    compiled = str(Path(options.model, "compiled"))
    pipeline = WhisperPipeline(options.model, "CPU", word_timestamps=True, CACHE_DIR=compiled)

    def transcribe(path: str) -> dict[str, Any]:
        resampler = av.AudioResampler("flt", "mono", 16_000)
        with av.open(path) as media:
            parts = (part for frame in media.decode(audio=0) for part in resampler.resample(frame))
            samples = np.concatenate([part.to_ndarray()[0] for part in parts])
        language = f"<|{options.language}|>"
        found = pipeline.generate(samples, language=language, task=options.task, word_timestamps=True)
        words = [{"word": w.word, "start": w.start_ts, "end": w.end_ts} for w in found.words or ()]
        return {"text": found.texts[0], "segments": [{"words": words}]}

    return transcribe


def openai_model(folder: Path) -> Any:
    """Load the checkpoint that every other system uses into openai-whisper's network."""
    import torch
    from safetensors.torch import load_file
    from whisper.model import ModelDimensions, Whisper

    config = json.loads((folder / "config.json").read_text())
    width, heads = config["d_model"], config["decoder_attention_heads"]
    encoder = (config["max_source_positions"], width, heads, config["encoder_layers"])
    decoder = (config["max_target_positions"], width, heads, config["decoder_layers"])
    model = Whisper(ModelDimensions(config["num_mel_bins"], *encoder, config["vocab_size"], *decoder))
    weights = load_file(folder / "model.safetensors")
    for pattern, replacement in RENAMED_WEIGHTS.items():
        weights = {re.sub(pattern, replacement, name): tensor for name, tensor in weights.items()}
    model.load_state_dict(weights)
    chosen = torch.zeros(config["decoder_layers"], heads, dtype=torch.bool)
    for layer, head in json.loads((folder / "generation_config.json").read_text())["alignment_heads"]:
        chosen[layer, head] = True
    model.alignment_heads = chosen.to_sparse()
    torch.manual_seed(0)
    return model


def openai_whisper(options: argparse.Namespace) -> Transcriber:
    model = openai_model(Path(options.model))
    return lambda path: model.transcribe(path, language=options.language, word_timestamps=True, fp16=False)


def stable_ts(options: argparse.Namespace) -> Transcriber:
    from stable_whisper import modify_model

    model = openai_model(Path(options.model))
    modify_model(model)
    if options.script:
        text = " ".join(options.script.read_text(encoding="utf-8").split())
        return lambda path: model.align(path, text, language=options.language).to_dict()
    return lambda path: model.transcribe(path, language=options.language, fp16=False).to_dict()


def whisperx(options: argparse.Namespace) -> Transcriber:
    import whisperx

    model = whisperx.load_model(options.model, "cpu", compute_type="int8", language="en", threads=CORES)
    aligner, labels = whisperx.load_align_model("en", "cpu", model_name="facebook/wav2vec2-base-960h")

    def transcribe(path: str) -> dict[str, Any]:
        samples = whisperx.load_audio(path)
        rough = model.transcribe(samples, batch_size=BATCH_SIZE)["segments"]
        segments = whisperx.align(rough, aligner, labels, samples, "cpu")["segments"]
        return {"text": " ".join(segment["text"] for segment in segments), "segments": segments}

    return transcribe


PEERS = {
    "faster-whisper": faster_whisper,
    "genai": genai,
    "openai-whisper": openai_whisper,
    "stable-ts": stable_ts,
    "whisperx": whisperx,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("files", nargs="+")
    parser.add_argument("-o", dest="out", type=Path, required=True)
    parser.add_argument("--model", required=True, help="a folder in the peer's own format")
    parser.add_argument("--language")
    parser.add_argument("--task", default="transcribe")
    parser.add_argument("--beam_size", type=int, default=1)
    parser.add_argument("--word_timestamps", type="True".__eq__, default=True)
    parser.add_argument("--condition_on_previous_text", type="True".__eq__, default=False)
    parser.add_argument("--script", type=Path, help="time this text instead of transcribing")
    options = parser.parse_args()
    transcribe = PEERS[options.peer](options)
    options.out.mkdir(parents=True, exist_ok=True)
    for path in options.files:
        scratch = options.out / f"{Path(path).stem}.part"
        scratch.write_text(json.dumps(transcribe(path), default=float))
        scratch.replace(scratch.with_suffix(".json"))


if __name__ == "__main__":
    main()
