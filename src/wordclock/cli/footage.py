"""What `cut` and `burn` share on the command line: their flags, and the way through several recordings."""

from argparse import Namespace
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from wordclock.batch.naming import STANDARD_INPUT, find_recordings
from wordclock.cli.arguments import Parser
from wordclock.errors import InputError, OutputError, UsageError
from wordclock.options import SPEAKER_OPTIONS, EncoderOptions, ModelOptions, Options, WriterOptions
from wordclock.outputs import STANDARD_OUTPUT, tidying
from wordclock.terminal import log, progress_bar

if TYPE_CHECKING:
    from wordclock.batch.footage import Footage

OPTIONS = ("language", "track", "initial_prompt", "hotwords", "verbatim", *SPEAKER_OPTIONS)
LAYOUT = ("style", "fps", "max_line_width", "max_line_count", "max_words_per_line", "highlight_words")
LOOK = ("font", "font_size", "color", "highlight_color", "outline_color", "position", "margin")


def edit_parser(command: str, description: str, everyday: Sequence[str]) -> Parser:
    parser = Parser(command, description, everyday, usage=f"wordclock {command} FILE [FILE ...] [options]")
    parser.add_file("files", "a recording or a folder", nargs="+")
    parser.add_output_dir()
    parser.add_file("--transcript", "the transcript to use, instead of the recording's JSON")
    return parser


def add_shared_options(parser: Parser, more: Collection[str] = ()) -> None:
    parser.add_encoding("a text or subtitles")
    parser.add_options(WriterOptions, only=(*LAYOUT, *LOOK, *more))
    parser.add_options(EncoderOptions)
    parser.add_options(ModelOptions)
    parser.add_options(Options, only=(*OPTIONS, *more))
    parser.set_defaults(model=None)


def edit_each(
    arguments: Namespace, tag: str, edit: Callable[["Footage"], None], other_inputs: Iterable[Path] = ()
) -> int:
    """Edit each recording, and return the exit status. One that fails does not stop the others."""
    if STANDARD_INPUT in arguments.files or arguments.output_dir == STANDARD_OUTPUT:
        raise UsageError("this command reads and writes files, so - cannot stand for one")
    stems, failures = find_recordings(arguments.files)
    # A folder may hold what an earlier run made of its recordings.
    made = {path.with_name(f"{path.stem}.{tag}") for path in stems}
    stems = {
        path: stem
        for path, stem in stems.items()
        if path in arguments.files or path.with_suffix("") not in made
    }
    other_inputs = list(other_inputs)
    if len(stems) > 1 and (arguments.transcript or other_inputs):
        raise UsageError("a transcript or a text belongs to one recording, so give one with it")
    for failure in failures:
        log.error("%s", failure)

    from wordclock.batch.footage import Footage, FootageSettings

    status = int(bool(failures))
    with tidying({arguments.output_dir / stem.parent for stem in stems.values()}), progress_bar() as show:
        settings = FootageSettings.pick(vars(arguments), show)
        for path, stem in stems.items():
            try:
                edit(Footage(path, arguments.output_dir / stem, settings, [*stems, *other_inputs]))
            except (InputError, OutputError) as error:
                log.error("%s", error)
                status = 1
    return status
