"""`wordclock cut`: remove fillers, long pauses and unwanted words from a recording."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from wordclock.cli.arguments import Parser
from wordclock.cli.footage import add_shared_options, edit_each, edit_parser
from wordclock.formats.timestamps import format_timestamp
from wordclock.options import CutOptions
from wordclock.terminal import clock, log, printable

if TYPE_CHECKING:
    from wordclock.batch.cut_job import CutResult
    from wordclock.batch.footage import Footage

DESCRIPTION = """\
Remove fillers, long pauses, words struck out in the editor, and whatever a text leaves out.

  wordclock cut talk.mp4 --fillers --max_pause 0.6     write talk.cut.mp4, .json and .srt
  wordclock cut talk.mp4 --text kept.txt --dry_run     list what would go
  wordclock cut talk.mp4 --fillers -f fcpxml --timeline_only

It uses the recording's JSON transcript, beside it or in -o, and makes one if there is none.
"""
EVERYDAY = ("fillers", "max_pause", "text", "dry_run", "output_dir", "output_format", "model", "language")
NOUNS = {"filler": "filler", "struck": "struck word", "text": "left-out word", "pause": "long pause"}


def build_parser() -> Parser:
    parser = edit_parser("cut", DESCRIPTION, EVERYDAY)
    parser.add_argument(
        "-f",
        "--output_format",
        action="append",
        default=[],
        metavar="FORMAT",
        help="a timeline (edl, fcpxml, xml for Premiere, or otio), or any format of the new transcript; "
        "can be repeated (default: srt; json is always written)",
    )
    parser.add_file("--text", "a copy of the text (txt, md, docx, ...) with only what stays")
    parser.add_options(CutOptions)
    add_shared_options(parser, more=["speaker_labels", "phones"])
    return parser


def main(argv: Sequence[str]) -> int:
    arguments = build_parser().parse(argv)
    options = CutOptions.pick(vars(arguments))
    arguments.verbatim |= options.fillers

    from wordclock.batch.cut_job import CutRequest, cut_footage

    request = CutRequest.of(options, arguments.text, arguments.output_format, arguments.encoding)

    def edit(footage: "Footage") -> None:
        result = cut_footage(footage, request)
        for line in *(_listing(result) if options.dry_run else ()), _summary(footage.path, result, options):
            print(printable(line))
        if result.files:
            log.info("wrote %s", ", ".join(map(str, result.files)))

    return edit_each(arguments, "cut", edit, filter(None, [arguments.text]))


def _listing(result: "CutResult") -> Iterator[str]:
    for cut in result.cuts:
        times = f"[{format_timestamp(cut['start'])} --> {format_timestamp(cut['end'])}]"
        text = cut["text"] if len(cut["text"]) <= 80 else f"{cut['text'][:45]} ... {cut['text'][-30:]}"
        yield f"{times} {cut['reason']}" + f": {text}" * bool(text)


def _summary(path: Path, result: "CutResult", options: CutOptions) -> str:
    if not result.cuts:
        return f"{path}: there is nothing to cut"
    counts = result.words | {"pause": sum(cut["reason"] == "pause" for cut in result.cuts)}
    parts = ", ".join(_counted(counts[reason], noun) for reason, noun in NOUNS.items() if counts.get(reason))
    before, after = result.original_duration, result.transcript["duration"]
    cuts = _counted(len(result.cuts), "cut")
    return (
        f"{path}: {'would remove' if options.dry_run else 'removed'} {parts}; "
        f"{before - after:.1f} s in {cuts}, from {clock(before)} to {clock(after)}"
    )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
