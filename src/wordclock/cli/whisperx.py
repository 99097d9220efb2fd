"""WhisperX's flags for diarization, so that its commands run as they are."""

import argparse

from wordclock.cli.arguments import Parser
from wordclock.terminal import log


def add_whisperx_flags(parser: Parser) -> None:
    section = parser.add_argument_group("For WhisperX's commands")
    section.add_argument("--hf_token", metavar="TEXT", help="ignored, since no model needs a token")
    section.add_argument("--diarize_model", metavar="NAME", help="ignored; see --speaker_model")
    section.add_argument(
        "--compute_type",
        choices=["default", "int8", "float16", "float32"],
        help="float32 is --precision full",
    )


def apply_whisperx_flags(arguments: argparse.Namespace) -> None:
    if arguments.compute_type == "float32":
        arguments.precision = "full"
    if arguments.diarize_model:
        log.info("--diarize_model is ignored: wordclock has its own diarization")
