"""`wordclock live`: captions of a microphone, a pipe or a growing file."""

import argparse
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from pathlib import Path
from threading import Thread
from typing import Any

from wordclock.backends import chosen_device
from wordclock.backends.base import Floats
from wordclock.batch.naming import STANDARD_INPUT
from wordclock.cli.arguments import Parser
from wordclock.errors import UsageError
from wordclock.formats import expand_formats
from wordclock.media.feed import Feed
from wordclock.options import LIVE_OPTIONS, VIDEO_OPTIONS, ModelOptions, Options, WriterOptions
from wordclock.outputs import STANDARD_OUTPUT, check_folder, output_path
from wordclock.terminal import log_warnings
from wordclock.transcript import Notice

DESCRIPTION = """\
Caption speech as it is spoken, with an exact start and end for every word. Ctrl-C ends it.

  wordclock live                                  the microphone
  wordclock live --record talk.flac -f srt        keep the sound, and write talk.srt
  wordclock live meeting.mkv                      a file that is still being written
  ffmpeg -re -i talk.mp4 -f s16le -ar 16000 -ac 1 - | wordclock live - --pcm 16000 --json
"""
EVERYDAY = ("model", "language", "microphone", "list_microphones", "record", "output_format", "json")
CPU_MODEL = "base"  # the largest that keeps words under a second late on two cores


def build_parser() -> Parser:
    parser = Parser("live", DESCRIPTION, EVERYDAY, usage="wordclock live [SOURCE] [options]")
    add = parser.add_argument
    add(
        "source",
        nargs="?",
        type=Path,
        metavar="SOURCE",
        help="a growing file, a pipe, or - for standard input",
    )
    add("--microphone", metavar="NAME", help="its number, or a part of its name (default: the system's)")
    parser.add_switch("list_microphones", "list them, and exit")
    add(
        "--pcm", type=int, metavar="RATE", help="SOURCE is raw mono 16-bit little-endian samples at this rate"
    )
    idle = "a file has ended when it has not grown for so long (default: 30)"
    add("--idle_seconds", type=float, default=30.0, metavar="X", help=idle)
    parser.add_switch("json", "print an object a line, with partial or final words")
    parser.add_file("--record", "keep the sound in a new .wav, .flac or .opus file")
    parser.add_outputs(default="none")
    parser.add_options(ModelOptions, only=["model_dir", "device", "precision", "threads"])
    model = f"as for files (default: {CPU_MODEL} on a CPU, {ModelOptions.model} on a GPU)"
    add("--model", metavar="TEXT", help=model)
    parser.add_options(Options, only=[*LIVE_OPTIONS, "track"])
    parser.add_options(WriterOptions, without=VIDEO_OPTIONS)
    return parser


def main(argv: Sequence[str]) -> int:
    arguments = build_parser().parse(argv)
    if arguments.list_microphones:
        from wordclock.media.microphone import microphones

        print("\n".join(microphones()) or "There is no microphone.")
        return 0
    _check_usage(arguments)
    values = vars(arguments)
    options, layout = Options.pick(values), WriterOptions.pick(values).without_recording()
    if not arguments.model:
        arguments.model = CPU_MODEL if chosen_device(arguments.device) == "cpu" else ModelOptions.model
    _caption(arguments, ModelOptions.pick(values), options, layout)
    return 0


def _check_usage(arguments: argparse.Namespace) -> None:
    if arguments.source and arguments.microphone:
        raise UsageError("give either a SOURCE or --microphone")
    if not arguments.source and arguments.pcm is not None:
        raise UsageError("--pcm describes a SOURCE; give - for standard input")
    if arguments.source == STANDARD_INPUT and (sys.stdin is None or sys.stdin.isatty()):
        raise UsageError("- stands for a stream on standard input, but nothing is piped in")
    if not arguments.idle_seconds >= 0:
        raise UsageError(f"--idle_seconds must be at least 0, not {arguments.idle_seconds}")
    if "rttm" in (arguments.output_format or ()):
        raise UsageError("rttm needs speakers; keep the sound with --record, and give that to --diarize")
    if arguments.output_dir == STANDARD_OUTPUT:
        raise UsageError("live files are written again and again, so -o needs a folder; try --json")


def _caption(
    arguments: argparse.Namespace, model: ModelOptions, options: Options, layout: WriterOptions
) -> None:
    from wordclock.cli.live_files import LiveFiles, Sound
    from wordclock.cli.live_view import open_view
    from wordclock.pipeline.live_job import LiveJob
    from wordclock.pipeline.live_results import LiveTranscript, follow, warm_up
    from wordclock.pipeline.scheduler import load_scheduler

    feed, faults, outputs = Feed(), list[Notice](), _outputs(arguments)
    name, blocks = _source(arguments, faults)
    with ExitStack() as stack:
        sound = stack.enter_context(closing(Sound(arguments.record, _followed_file(arguments))))
        stack.callback(feed.end)
        feed.read(blocks, sound.keep)  # before the model is loaded, so that nothing said meanwhile is lost
        scheduler = load_scheduler(model)
        warm_up(scheduler, options)
        job = LiveJob(scheduler, feed, options)
        text = LiveTranscript(job)
        files = LiveFiles(outputs, layout, text, sound)
        stack.callback(files.finish)
        stack.callback(feed.end)
        stack.enter_context(_stopping(feed.end))
        view = stack.enter_context(open_view(arguments.json, name, text))
        reported = 0
        for update in stack.enter_context(closing(follow(scheduler, job))):
            fresh, reported = faults[reported:], reported + len(faults[reported:])
            text.warnings += fresh
            log_warnings(name, [*fresh, *update.warnings])
            view.show(update, text.add(update))
            files.refresh(has_changed=bool(update.final))


def _source(arguments: argparse.Namespace, faults: list[Notice]) -> tuple[str, Iterator[Floats]]:
    """Return the source's name, and its blocks, which are not read yet."""
    from wordclock.media.live_stream import ByteStream, decoded_blocks, raw_blocks
    from wordclock.media.microphone import Microphone
    from wordclock.media.pcm import checked_rate

    if not arguments.source:
        microphone = Microphone(arguments.microphone)
        return microphone.name, microphone.blocks(faults)
    stream = ByteStream(
        None if arguments.source == STANDARD_INPUT else arguments.source, arguments.idle_seconds
    )
    if arguments.pcm is not None:
        return stream.name, raw_blocks(stream, checked_rate(arguments.pcm))
    return stream.name, decoded_blocks(stream, arguments.track, faults)


def _followed_file(arguments: argparse.Namespace) -> Path | None:
    source = arguments.source
    return source if source and source != STANDARD_INPUT and source.is_file() else None


def _outputs(arguments: argparse.Namespace) -> dict[str, Path]:
    """Name a file for each format. Without a recording it is named for the time, and replaces none."""
    formats = expand_formats(arguments.output_format or [])
    media = arguments.record, _followed_file(arguments)
    stem = next((path.stem for path in media if path), f"live-{datetime.now():%Y-%m-%d-%H%M%S}")
    if formats:
        check_folder(arguments.output_dir)
    return {name: output_path(arguments.output_dir, stem, name, filter(None, media)) for name in formats}


@contextmanager
def _stopping(stop: Callable[[], Any]) -> Iterator[None]:
    """Make the first Ctrl-C, or a request to terminate, call `stop`. A second Ctrl-C interrupts."""

    def handle(number: int, frame: Any) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        Thread(target=stop).start()  # the interrupted thread may hold the locks that `stop` takes

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    before = {number: signal.getsignal(number) for number in numbers}
    for number in numbers:
        if before[number] != signal.SIG_IGN or number == signal.SIGINT:  # nohup is respected
            signal.signal(number, handle)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
