"""`wordclock format`: any format or style from a saved transcript, without a model."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from wordclock.cli.arguments import Parser
from wordclock.errors import InputError, OutputError, UsageError
from wordclock.formats import expand_formats, renderer
from wordclock.formats.reading import read_transcript
from wordclock.options import WriterOptions
from wordclock.outputs import Inputs, check_folder, output_path, write_output
from wordclock.terminal import log

PLAYABLE = (".mp4", ".webm", ".m4v", ".mov", ".mkv", ".m4a", ".mp3", ".opus", ".ogg", ".flac", ".wav", ".aac")


def _recording_beside(transcript: Path) -> Path | None:
    names = (transcript.stem + case(suffix) for suffix in PLAYABLE for case in (str.lower, str.upper))
    return next((path for path in map(transcript.with_name, names) if path.is_file()), None)


def _refuse_clashes(files: list[Path]) -> None:
    owners: dict[str, Path] = {}
    for path in files:
        if (owner := owners.setdefault(path.stem.casefold(), path)) != path:
            raise UsageError(
                f"{owner} and {path} would have the same outputs; format them to different folders"
            )


def _format(
    path: Path, formats: list[str], options: WriterOptions, arguments: Namespace, inputs: Inputs
) -> bool:
    """Whether every format was written. One that fails does not stop the others."""
    try:
        transcript = read_transcript(path, arguments.encoding)
    except InputError as error:
        log.error("%s", error)
        return False
    text, whole = renderer(transcript, options, arguments.media or _recording_beside(path)), True
    for format in formats:
        output = output_path(arguments.output_dir, path.stem, format, inputs)
        try:
            write_output(output, text(format, output))
            log.info("wrote %s", output)
        except OutputError as error:
            log.error("%s", error)
            whole = False
    return whole


def main(argv: Sequence[str]) -> int:
    parser = Parser("format", "Lay out a saved transcript again, in any format or style. Loads no model.")
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="JSON from wordclock, openai-whisper or WhisperX"
    )
    parser.add_outputs(default=None)
    parser.add_argument(
        "--media",
        type=Path,
        metavar="FILE",
        help="the recording that html plays (default: the one beside FILE)",
    )
    parser.add_argument("--encoding", metavar="NAME", help="of the files (default: UTF-8)")
    parser.add_options(WriterOptions)
    arguments = parser.parse(argv)
    options, formats = WriterOptions.pick(vars(arguments)), expand_formats(arguments.output_format)
    _refuse_clashes(arguments.files)
    if arguments.media and len(arguments.files) > 1:
        raise UsageError("--media names one recording, so give one transcript with it")
    if arguments.media and not arguments.media.is_file():
        raise InputError(f"{arguments.media}: no such file")
    check_folder(arguments.output_dir)
    inputs = Inputs(filter(None, [*arguments.files, arguments.media]))
    done = [_format(path, formats, options, arguments, inputs) for path in arguments.files]
    return 0 if all(done) else 1
