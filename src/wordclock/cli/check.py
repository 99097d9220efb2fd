"""`wordclock check`: a quality report on subtitles or a saved transcript."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from wordclock.cli.arguments import Parser
from wordclock.errors import InputError
from wordclock.formats.reading import read_timed
from wordclock.formats.subtitle_document import SubtitleDocument
from wordclock.formats.timestamps import vtt_stamp
from wordclock.options import WriterOptions
from wordclock.subtitles.cue_checks import Caption, Finding, check_cues
from wordclock.subtitles.grammar import guess_language
from wordclock.subtitles.layout import lay_out
from wordclock.subtitles.pieces import milliseconds
from wordclock.subtitles.styles import Style, house_style
from wordclock.subtitles.transcript_checks import check_with_cues
from wordclock.terminal import log, printable
from wordclock.text.languages import language_code
from wordclock.transcript import Transcript

DESCRIPTION = """\
Report what is wrong with subtitles or a transcript. The exit status is 1 if there is an error.

  wordclock check talk.srt --style netflix
"""
EVERYDAY = ("style", "language", "json")
LIMITS = ("style", "fps", "max_line_width", "max_line_count", "max_words_per_line")
UNSTATED_IN_LRC = ("gap", "long")  # its lines have no end but the next one's start


def _captions(document: SubtitleDocument, style: Style) -> list[Caption]:
    captions: list[Caption] = []
    highlighted = False
    for number, cue in enumerate(document.cues, 1):
        start, end, lines = cue.stamps[0].ms, cue.stamps[1].ms, cue.text.split("\n")
        # Word-by-word highlighting is many entries in the file, but one cue to the eye.
        if (
            (highlighted or cue.underlined)
            and captions
            and (captions[-1].end, captions[-1].lines) == (start, lines)
        ):
            captions[-1] = captions[-1]._replace(end=end)
        elif cue.text:
            captions.append(Caption(number, start, end, lines, style, cue.placed))
        highlighted = cue.underlined
    # The events of an ASS or TTML file may stand in any order.
    return (
        sorted(captions, key=lambda caption: caption.start)
        if document.format in ("ass", "ttml")
        else captions
    )


def _subtitle_findings(
    document: SubtitleDocument, options: WriterOptions, language: str
) -> Iterator[Finding]:
    language = language or document.language or guess_language(" ".join(cue.text for cue in document.cues))
    if not document.cues:
        yield Finding("warning", "empty", 0, 0, "the file has no cues")
    captions = _captions(document, house_style(options, language))
    for finding in check_cues(captions, options, document.step):
        if document.format != "lrc" or finding.kind not in UNSTATED_IN_LRC:
            yield finding


def _transcript_findings(transcript: Transcript, options: WriterOptions, language: str) -> Iterator[Finding]:
    for segment in transcript["segments"] if language else ():
        segment["language"] = language
    return check_with_cues(transcript, lay_out(transcript, options), options)


def _findings(path: Path, options: WriterOptions, language: str, encoding: str | None) -> Iterator[Finding]:
    content = read_timed(path, encoding)
    if isinstance(content, SubtitleDocument):
        return _subtitle_findings(content, options, language)
    return _transcript_findings(content, options, language)


def _print_table(findings: list[Finding]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for heading in ("Start", "End", "Cue", "Level"):
        table.add_column(heading, no_wrap=True, justify="left" if heading == "Level" else "right")
    for heading in ("Problem", "Text"):
        table.add_column(heading, overflow="fold")
    for finding in findings:
        table.add_row(
            vtt_stamp(milliseconds(finding.start)),
            vtt_stamp(milliseconds(finding.end)),
            str(finding.cue or ""),
            Text(finding.severity, "bold red" if finding.severity == "error" else "yellow"),
            Text(printable(finding.message)),
            Text(printable(finding.text), "dim"),
        )
    console = Console()
    if not console.is_terminal:
        console.width = 400  # a finding a line, for grep
    console.print(table)


def _report(path: Path, findings: list[Finding], as_json: bool) -> int:
    """Print the findings, and return the number of errors."""
    errors = sum(finding.severity == "error" for finding in findings)
    warnings = len(findings) - errors
    if as_json:
        listed = [finding._asdict() for finding in findings]
        print(json.dumps({"file": str(path), "errors": errors, "warnings": warnings, "findings": listed}))
        return errors
    if findings:
        _print_table(findings)
    counts = f"{errors} error{'s' * (errors != 1)}, {warnings} warning{'s' * (warnings != 1)}"
    print(f"{printable(str(path))}: {counts if findings else 'nothing to report'}")
    return errors


def build_parser() -> Parser:
    parser = Parser("check", DESCRIPTION, EVERYDAY, usage="wordclock check FILE [FILE ...] [options]")
    parser.add_file("files", "subtitles or a saved transcript", nargs="+")
    parser.add_argument("--json", action="store_true", help="print one line of JSON for each file")
    parser.add_argument(
        "--language", default="", metavar="TEXT", help="whose limits apply (default: judged by the text)"
    )
    parser.add_encoding("the files")
    parser.add_options(WriterOptions, only=LIMITS)
    return parser


def main(argv: Sequence[str]) -> int:
    arguments = build_parser().parse(argv)
    options = WriterOptions.pick(vars(arguments)).without_recording()
    language = language_code(arguments.language) or arguments.language
    failed = False
    for path in arguments.files:
        try:
            findings = _findings(path, options, language, arguments.encoding)
            failed |= _report(path, sorted(findings, key=lambda finding: finding.start), arguments.json) > 0
        except InputError as error:
            log.error("%s", error)
            failed = True
    return int(failed)
