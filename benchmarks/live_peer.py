"""Run WhisperLiveKit on PCM from standard input, and print its words as `wordclock live --json` does."""

import argparse
import asyncio
import json
import sys
from pathlib import Path

from whisperlivekit import AudioProcessor, TranscriptionEngine
from whisperlivekit.whisper import _ALIGNMENT_HEADS

SAMPLE = Path(__file__).parents[1] / "samples" / "hello.opus"  # or it would download one to warm up with


async def feed(processor: AudioProcessor) -> None:
    while data := await asyncio.to_thread(sys.stdin.buffer.read1):
        await processor.process_audio(data)
    await processor.process_audio(b"")


async def caption(arguments: argparse.Namespace) -> None:
    settings = {"model_dir": arguments.converted}
    if arguments.policy == "simulstreaming":
        settings = {"encoder_model_path": arguments.converted, "decoder_model_path": arguments.checkpoint}
        settings["custom_alignment_heads"] = _ALIGNMENT_HEADS[arguments.model].decode()
    engine = TranscriptionEngine(
        backend_policy=arguments.policy,
        backend="faster-whisper",
        model_size=arguments.model,
        lan=arguments.language,
        pcm_input=True,
        warmup_file=str(SAMPLE),
        **settings,
    )
    processor = AudioProcessor(transcription_engine=engine)
    results, printed = await processor.create_tasks(), 0
    print("listening to standard input", file=sys.stderr, flush=True)
    feeding = asyncio.create_task(feed(processor))
    async for result in results:
        tokens = [token for line in result.lines for token in line.tokens or ()]
        if words := [{"word": each.text, "start": each.start, "end": each.end} for each in tokens[printed:]]:
            print(json.dumps({"type": "final", "words": words}), flush=True)
        printed = max(len(tokens), printed)
    await feeding


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "policy", "model", "checkpoint", "converted", "language":
        parser.add_argument(name)
    asyncio.run(caption(parser.parse_args()))
