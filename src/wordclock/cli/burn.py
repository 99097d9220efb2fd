"""`wordclock burn`: put captions in a video's picture, or add them as a track."""

from collections.abc import Sequence

from wordclock.cli.arguments import Parser
from wordclock.cli.footage import add_shared_options, edit_each, edit_parser
from wordclock.terminal import log

DESCRIPTION = """\
Put captions in a video's picture. The result is STEM.captioned.mp4.

  wordclock burn talk.mp4                    subtitles at the bottom
  wordclock burn short.mov --style social    a few large words, with the spoken one in colour
  wordclock burn talk.mp4 --soft             a track that players can switch off; nothing is encoded again

It uses the recording's JSON transcript, beside it or in -o, and makes one if there is none.
"""
EVERYDAY = ("style", "soft", "transcript", "output_dir", "font", "font_size", "position", "model", "language")


def build_parser() -> Parser:
    parser = edit_parser("burn", DESCRIPTION, EVERYDAY)
    parser.add_switch("soft", "add a subtitle track, and leave the picture as it is")
    add_shared_options(parser)
    return parser


def main(argv: Sequence[str]) -> int:
    arguments = build_parser().parse(argv)

    from wordclock.batch.burn_job import caption_footage

    return edit_each(
        arguments, "captioned", lambda footage: log.info("wrote %s", caption_footage(footage, arguments.soft))
    )
