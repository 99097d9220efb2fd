"""`wordclock FILE...`: the main job."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from wordclock.backends import chosen_device, wake_gpu
from wordclock.batch.naming import STANDARD_INPUT, Entry, find_recordings, found_for_each, plan_outputs
from wordclock.cli.arguments import Parser
from wordclock.cli.progress import follow
from wordclock.cli.whisperx import add_whisperx_flags, apply_whisperx_flags
from wordclock.errors import InputError, UsageError
from wordclock.formats import expand_formats
from wordclock.options import ModelOptions, Options, WriterOptions
from wordclock.outputs import STANDARD_OUTPUT
from wordclock.terminal import log

if TYPE_CHECKING:
    from wordclock.pipeline.scheduler import Scheduler

DESCRIPTION = """\
Audio or video in; text with an exact start and end for every word out.

  wordclock talk.mp4                        write talk.txt, .vtt, .srt, .tsv and .json
  wordclock talk.mp4 --diarize              the same, with who speaks
  wordclock recordings/ -o out -f srt       a whole folder; run it again to resume
  wordclock films/ --beside                 Film.en.srt next to each video

Other commands, each with its own --help:

  wordclock align talk.mp4 script.txt       time a given text, or re-time subtitles
  wordclock format talk.json -f srt         lay out a saved transcript again
  wordclock edit talk.json                  correct a transcript in the browser
  wordclock check talk.srt                  report on the quality of subtitles
  wordclock cut talk.mp4 --fillers          remove fillers, pauses or unwanted words
  wordclock burn talk.mp4 --style social    put captions in the picture
  wordclock clips book/ -o set              cut recordings into a data set
  wordclock live                            caption the microphone, or a stream
  wordclock serve                           offer the OpenAI audio API
"""
EVERYDAY = (
    *("output_dir", "output_format", "model", "language", "task", "hotwords"),
    *("diarize", "speaker_names", "verbatim", "style", "beside", "device"),
)


def build_parser() -> Parser:
    parser = Parser("", DESCRIPTION, EVERYDAY, usage="wordclock FILE [FILE ...] [options]")
    parser.add_file("audio", "a recording, a folder, or - for standard input", nargs="+")
    parser.add_outputs(default="all; with --beside, srt")
    parser.add_switch("beside", "write Film.en.srt next to each recording, and replace nobody's subtitles")
    parser.add_switch(
        "skip_subtitled", "pass over recordings that have subtitles in that language, beside or inside them"
    )
    parser.add_switch("verbose", "print segments on standard output (default: True)", default=True)
    parser.add_argument("--speakers", type=Path, metavar="FILE.rttm", help="who speaks when, from a diarizer")
    parser.add_encoding("the RTTM file")
    parser.add_ray()
    for group in (ModelOptions, Options, WriterOptions):
        parser.add_options(group)
    add_whisperx_flags(parser)
    return parser


def main(argv: Sequence[str]) -> int:
    arguments = build_parser().parse(argv)
    # As in openai-whisper, where it changes nothing on a CPU.
    if not arguments.fp16 and chosen_device(arguments.device) != "cpu":
        arguments.precision = "full"
    apply_whisperx_flags(arguments)
    values = vars(arguments)
    groups = ModelOptions.pick(values), Options.pick(values), WriterOptions.pick(values)
    is_printed = arguments.output_dir == STANDARD_OUTPUT
    formats = expand_formats(
        arguments.output_format or ["txt" if is_printed else "srt" if arguments.beside else "all"]
    )
    _check_usage(arguments)
    groups[1].check_speaker_sources(has_turns=bool(arguments.speakers))
    if "rttm" in formats and not (groups[1].diarize or arguments.speakers or arguments.split_channels):
        raise UsageError("-f rttm needs speakers; add --diarize")

    stems, failures = find_recordings(arguments.audio)
    turns = {}
    if arguments.speakers:
        from wordclock.speakers.rttm import read_rttm, turns_of

        rttm, alone = read_rttm(arguments.speakers, arguments.encoding), len(stems) == 1
        turns = found_for_each(stems, failures, lambda path: turns_of(rttm, path, alone))
    scheduler = _drop_subtitled(stems, groups[0], groups[1]) if arguments.skip_subtitled else None
    entries = _plan(arguments, stems, formats, failures)
    for failure in failures:
        log.error("%s", failure)
    if not entries:
        return int(bool(failures))

    wake_gpu("cpu" if arguments.ray else arguments.device)
    from wordclock.batch.recipe import Recipe
    from wordclock.batch.runner import run_files

    recipe = Recipe(*groups, turns)
    if arguments.ray:
        from wordclock.batch.cluster.driver import run_on_cluster

        reports = run_on_cluster(recipe, entries, arguments.ray)
    else:
        reports = run_files(recipe, entries, scheduler)
    return follow(reports, entries, arguments.verbose and not is_printed, len(failures))


def _plan(
    arguments: argparse.Namespace, stems: dict[Path, Path], formats: list[str], failures: list[InputError]
) -> list[Entry]:
    if arguments.beside:
        from wordclock.batch.sidecars import plan_sidecars

        return plan_sidecars(stems, formats, failures)
    other_inputs = filter(None, [arguments.speakers])
    return plan_outputs(stems, arguments.output_dir, lambda path: formats, other_inputs)


def _drop_subtitled(stems: dict[Path, Path], model: ModelOptions, options: Options) -> "Scheduler | None":
    """Take out the recordings that have subtitles. Return the model, if that needed it."""
    from wordclock.batch.subtitled import SubtitleFinder

    finder = SubtitleFinder(model, options)
    subtitled = list(filter(finder.is_subtitled, stems))
    log.info("%d of %d recordings have subtitles already", len(subtitled), len(stems))
    for path in subtitled:
        del stems[path]
    return finder.scheduler


def _check_usage(arguments: argparse.Namespace) -> None:
    for name in ("highlight_words", "inline_timestamps", "max_words_per_line"):
        if getattr(arguments, name) and not arguments.word_timestamps:
            raise UsageError(f"--{name} needs --word_timestamps True")
    if arguments.beside and arguments.output_dir != Path():
        raise UsageError("--beside and -o both say where to write; give one of them")
    if (arguments.beside or arguments.skip_subtitled) and any(
        path == STANDARD_INPUT or path.is_fifo() for path in arguments.audio
    ):
        raise UsageError("--beside and --skip_subtitled take files and folders, not pipes")
    if arguments.ray and arguments.output_dir == STANDARD_OUTPUT:
        raise UsageError("--ray writes files, so -o must name a folder")
    if STANDARD_INPUT in arguments.audio and (sys.stdin is None or sys.stdin.isatty()):
        raise UsageError("- stands for a recording on standard input, but nothing is piped in")
