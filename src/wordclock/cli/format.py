"""`wordclock format`: any format or style from a saved transcript or subtitles, without a model."""

from collections.abc import Sequence
from pathlib import Path

from wordclock.batch.naming import Entry, plan_outputs
from wordclock.batch.text_files import name_tags
from wordclock.cli.arguments import Parser
from wordclock.errors import InputError, OutputError, UsageError
from wordclock.formats import expand_formats, renderer
from wordclock.formats.reading import read_transcript
from wordclock.options import Options, WriterOptions
from wordclock.outputs import STANDARD_OUTPUT, write_output
from wordclock.speakers.names import with_names
from wordclock.terminal import log

PLAYABLE = (".mp4", ".webm", ".m4v", ".mov", ".mkv", ".m4a", ".mp3", ".opus", ".ogg", ".flac", ".wav", ".aac")


def _recording_beside(transcript: Path) -> Path | None:
    stems = transcript.stem, transcript.stem.removesuffix(name_tags(Path(), transcript))
    names = (stem + case(suffix) for stem in stems for suffix in PLAYABLE for case in (str.lower, str.upper))
    return next((path for path in map(transcript.with_name, names) if path.is_file()), None)


def _refuse_clashes(files: list[Path]) -> None:
    owners: dict[str, Path] = {}
    for path in files:
        if (owner := owners.setdefault(path.stem.casefold(), path)) != path:
            raise UsageError(
                f"{owner} and {path} would have the same outputs; format them to different folders"
            )


def _write(
    entry: Entry, options: WriterOptions, media: Path | None, encoding: str | None, names: list[str]
) -> bool:
    """Return whether every format was written. One that fails does not stop the others."""
    try:
        transcript = with_names(read_transcript(entry.path, encoding), names)
    except InputError as error:
        log.error("%s", error)
        return False
    text, whole = renderer(transcript, options, media or _recording_beside(entry.path)), True
    for format, output in entry.outputs.items():
        try:
            write_output(output, text(format, Path(entry.path.name) if output == STANDARD_OUTPUT else output))
            log.info("wrote %s", output)
        except OutputError as error:
            log.error("%s", error)
            whole = False
    return whole


def build_parser() -> Parser:
    parser = Parser("format", "Write a transcript or subtitles in any format or style. Loads no model.")
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="subtitles, or a transcript such as our JSON"
    )
    parser.add_outputs(default=None)
    parser.add_argument(
        "--media",
        type=Path,
        metavar="FILE",
        help="the recording that html plays (default: the one beside FILE)",
    )
    parser.add_encoding("the files")
    parser.add_options(Options, only=["speaker_names"])
    parser.add_options(WriterOptions)
    return parser


def main(argv: Sequence[str]) -> int:
    arguments = build_parser().parse(argv)
    options, formats = WriterOptions.pick(vars(arguments)), expand_formats(arguments.output_format)
    names = Options.pick(vars(arguments)).names
    _refuse_clashes(arguments.files)
    if arguments.media and len(arguments.files) > 1:
        raise UsageError("--media names one recording, so give one transcript with it")
    if arguments.media and not arguments.media.is_file():
        raise InputError(f"{arguments.media}: no such file")
    stems = {path: Path(path.stem) for path in arguments.files}
    entries = plan_outputs(stems, arguments.output_dir, lambda path: formats, filter(None, [arguments.media]))
    done = [_write(entry, options, arguments.media, arguments.encoding, names) for entry in entries]
    return 0 if all(done) else 1
