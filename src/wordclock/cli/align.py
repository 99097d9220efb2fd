"""`wordclock align`: time a given text, or re-time subtitles."""

import os
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path

from wordclock.batch.naming import (
    MEDIA_EXTENSIONS,
    STANDARD_INPUT,
    Entry,
    find_recordings,
    found_for_each,
    plan_outputs,
)
from wordclock.batch.text_files import SCRIPTS, TEXT_EXTENSIONS, TextsBeside, name_tags
from wordclock.cli.arguments import Parser
from wordclock.cli.progress import follow
from wordclock.errors import InputError, UsageError
from wordclock.formats import expand_formats
from wordclock.formats.given import GivenText, given_text
from wordclock.formats.subtitle_document import SubtitleDocument
from wordclock.options import SPEAKER_OPTIONS, ModelOptions, Options, WriterOptions
from wordclock.outputs import STANDARD_OUTPUT
from wordclock.terminal import log

DESCRIPTION = """\
Time a text that you already have. It is kept letter for letter, and need not match the audio.

  wordclock align talk.mp4 script.txt          write talk.json and talk.srt
  wordclock align talk.mp4 late.srt -o fixed   re-time subtitles; cues and styling stay
  wordclock align recordings/ -o out           each recording's text is the file of the same stem
"""
EVERYDAY = ("output_dir", "output_format", "model", "language", "keep_lines", "encoding", "style")
OPTIONS = (
    *("language", "track", "verbatim", "phones", "aligner", "alignment_heads", "medfilt_width", "qk_scale"),
    *("seed", "prepend_punctuations", "append_punctuations", *SPEAKER_OPTIONS),
)

Round = dict[Path, tuple[Path, GivenText]]  # for each recording, a text's file and the text


def build_parser() -> Parser:
    parser = Parser(
        "align", DESCRIPTION, EVERYDAY, usage="wordclock align (FILE TEXT | FOLDER ...) [options]"
    )
    parser.add_file("inputs", "a recording and its text, or folders", nargs="+")
    parser.add_outputs(default="json and srt for a script; for subtitles, their own")
    parser.add_encoding("the text")
    parser.add_switch("keep_lines", "make each line of a script one cue")
    parser.add_options(ModelOptions)
    parser.add_options(Options, only=OPTIONS)
    parser.add_options(WriterOptions)
    return parser


def main(argv: Sequence[str]) -> int:
    arguments = build_parser().parse(argv)
    values = vars(arguments)
    groups = ModelOptions.pick(values), Options.pick(values), WriterOptions.pick(values)
    chosen = expand_formats(arguments.output_format or [])

    recordings, texts_of = _pairing(arguments.inputs)
    stems, failures = find_recordings(recordings)
    files = found_for_each(stems, failures, texts_of)
    rounds = _rounds(files, arguments, failures)
    for failure in failures:
        log.error("%s", failure)
    if not rounds:
        return 1
    if len(rounds) > 1 and arguments.output_dir == STANDARD_OUTPUT:
        raise UsageError("-o - prints one file, so name the text after the recording")
    inputs = [file for own in files.values() for file in own]
    plans = [_plan(texts, stems, chosen, arguments.output_dir, inputs) for texts in rounds]

    from wordclock.batch.align_recipe import AlignRecipe
    from wordclock.batch.runner import run_files
    from wordclock.pipeline.scheduler import load_scheduler

    scheduler, status, failed = load_scheduler(groups[0]) if len(rounds) > 1 else None, 0, len(failures)
    for texts, entries in zip(rounds, plans, strict=True):
        recipe = AlignRecipe(*groups, texts={path: given for path, (_, given) in texts.items()})
        status, failed = max(status, follow(run_files(recipe, entries, scheduler), entries, False, failed)), 0
    return status


def _rounds(files: dict[Path, list[Path]], arguments: Namespace, failures: list[InputError]) -> list[Round]:
    """Read the texts. A recording with several, such as one for each language, is in as many rounds."""
    rounds: defaultdict[int, Round] = defaultdict(dict)
    for recording, own in files.items():
        numbers = count()
        for file in own:
            try:
                given = given_text(file, arguments.encoding, arguments.keep_lines)
                rounds[next(numbers)][recording] = file, given
            except InputError as error:
                failures.append(error)
    return list(rounds.values())


def _plan(
    texts: Round, stems: dict[Path, Path], chosen: list[str], folder: Path, inputs: list[Path]
) -> list[Entry]:
    def formats(recording: Path) -> list[str]:
        file, given = texts[recording]
        own = [given.format] if isinstance(given, SubtitleDocument) else []
        if folder == STANDARD_OUTPUT:
            return chosen or own or ["srt"]
        # Whoever gave subtitles a script's name expects a script's outputs.
        is_script = not own or file.suffix.lower() in SCRIPTS
        return chosen or list(dict.fromkeys(own + ["json", "srt"] * is_script))

    named = {path: Path(f"{stems[path]}{name_tags(path, file)}") for path, (file, _) in texts.items()}
    return plan_outputs(named, folder, formats, inputs)


def _pairing(inputs: list[Path]) -> tuple[list[Path], Callable[[Path], list[Path]]]:
    """Return the recordings, and a function that finds the texts of each."""
    first, last = inputs[0], inputs[-1]
    is_pair = len(inputs) == 2 and not os.path.isdir(last) and last.suffix[1:].lower() not in MEDIA_EXTENSIONS
    recordings = [first] if is_pair else inputs
    if is_pair and os.path.isdir(first):
        raise UsageError(
            f"{first} is a folder; give it alone, and each recording's text is found by its stem"
        )
    if any(path.suffix.lower() in TEXT_EXTENSIONS and not os.path.isdir(path) for path in recordings):
        raise UsageError("give one recording and then its text, or folders (see wordclock align --help)")
    if STANDARD_INPUT in inputs[is_pair:]:
        raise UsageError("- stands for a recording on standard input, and its text file must follow it")
    return recordings, (lambda path: [last]) if is_pair else TextsBeside()
