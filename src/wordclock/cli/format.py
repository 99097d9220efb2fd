"""`wordclock format`: any format or style from a saved transcript or subtitles, without a model."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from wordclock.batch.naming import Entry, plan_outputs
from wordclock.batch.text_files import recordings_beside
from wordclock.cli.arguments import Parser
from wordclock.errors import InputError, OutputError, UsageError
from wordclock.formats import expand_formats, renderer
from wordclock.formats.reading import read_transcript
from wordclock.options import Options, WriterOptions
from wordclock.outputs import STANDARD_OUTPUT, write_output
from wordclock.terminal import log
from wordclock.transcript import Transcript

DESCRIPTION = """\
Correct a transcript or subtitles, and write any format. It loads no model.

  wordclock format talk.json -f srt --style netflix     lay out again
  wordclock format talk.srt -f vtt                      convert subtitles
  wordclock format talk.json --text fixed.txt -f docx   take the words of a corrected copy
"""
EVERYDAY = ("output_format", "output_dir", "style", "max_line_width", "replace", "text", "speaker_names")


def _refuse_clashes(files: list[Path]) -> None:
    owners: dict[str, Path] = {}
    for path in files:
        if (owner := owners.setdefault(path.stem.casefold(), path)) != path:
            raise UsageError(
                f"{owner} and {path} would have the same outputs; format them to different folders"
            )


def _reader(arguments: Namespace) -> Callable[[Path], Transcript]:
    """Return a function that reads a file and makes the corrections that were asked for."""
    names = Options.pick(vars(arguments)).names
    if not (names or arguments.replace or arguments.text):
        return partial(read_transcript, encoding=arguments.encoding)
    from wordclock.editing.corrections import as_replacements, correct

    if arguments.text and len(arguments.files) > 1:
        raise UsageError("--text is the text of one transcript, so give one with it")
    replace = as_replacements(arguments.replace or ())
    return partial(
        correct, text=arguments.text, replace=replace, speaker_names=names, encoding=arguments.encoding
    )


def _write(
    entry: Entry, options: WriterOptions, media: Path | None, read: Callable[[Path], Transcript]
) -> bool:
    """Return whether every format was written. One that fails does not stop the others."""
    try:
        text = renderer(read(entry.path), options, media or next(recordings_beside(entry.path), None))
    except InputError as error:
        log.error("%s", error)
        return False
    whole = True
    for format, output in entry.outputs.items():
        try:
            write_output(output, text(format, Path(entry.path.name) if output == STANDARD_OUTPUT else output))
            log.info("wrote %s", output)
        except OutputError as error:
            log.error("%s", error)
            whole = False
    return whole


def build_parser() -> Parser:
    parser = Parser(
        "format", DESCRIPTION, EVERYDAY, usage="wordclock format FILE [FILE ...] -f FORMAT [options]"
    )
    parser.add_file("files", "subtitles, or a transcript such as our JSON", nargs="+")
    parser.add_outputs(default=None)
    parser.add_file(
        "--media", "the recording, for html, --shots and auto values (default: the one beside FILE)"
    )
    parser.add_argument(
        "--replace",
        action="append",
        metavar="OLD=NEW",
        help="replace a word or phrase everywhere, or delete it with OLD=; can be repeated",
    )
    parser.add_file(
        "--text", "a corrected copy of the text (txt, md, docx, ...); unchanged words keep their times"
    )
    parser.add_encoding("the files")
    parser.add_options(Options, only=["speaker_names"])
    parser.add_options(WriterOptions)
    return parser


def main(argv: Sequence[str]) -> int:
    arguments = build_parser().parse(argv)
    options, formats = WriterOptions.pick(vars(arguments)), expand_formats(arguments.output_format)
    read = _reader(arguments)
    _refuse_clashes(arguments.files)
    if arguments.media and len(arguments.files) > 1:
        raise UsageError("--media names one recording, so give one transcript with it")
    if arguments.media and not arguments.media.is_file():
        raise InputError(f"{arguments.media}: no such file")
    stems = {path: Path(path.stem) for path in arguments.files}
    other_inputs = filter(None, [arguments.media, arguments.text])
    entries = plan_outputs(stems, arguments.output_dir, lambda path: formats, other_inputs)
    done = [_write(entry, options, arguments.media, read) for entry in entries]
    return 0 if all(done) else 1
