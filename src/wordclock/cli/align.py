"""`wordclock align`: time a given text, or re-time subtitles."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from wordclock.batch.naming import (
    MEDIA_EXTENSIONS,
    STANDARD_INPUT,
    find_recordings,
    found_for_each,
    plan_outputs,
)
from wordclock.cli.arguments import Parser
from wordclock.cli.progress import follow
from wordclock.errors import InputError, UsageError
from wordclock.formats import expand_formats
from wordclock.options import ModelOptions, Options, WriterOptions
from wordclock.terminal import log
from wordclock.text.languages import language_codes

DESCRIPTION = """\
Time a text that you already have. It is kept letter for letter, and need not match the audio.

  wordclock align talk.mp4 script.txt          write talk.json and talk.srt
  wordclock align talk.mp4 late.srt -o fixed   re-time srt, vtt or ass; cues and styling stay
  wordclock align recordings/ -o out           each recording's text is the file of the same stem
"""
# In order of preference. A script comes first, as subtitles beside it may be an earlier run's output.
TEXT_EXTENSIONS = (".txt", ".lab", ".srt", ".vtt", ".ass", ".ssa")
OPTIONS = ("language", "track", "aligner", "alignment_heads", "medfilt_width", "qk_scale", "seed")


def build_parser() -> Parser:
    parser = Parser("align", DESCRIPTION, usage="wordclock align (FILE TEXT | FOLDER ...) [options]")
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="FILE", help="a recording and its text, or folders"
    )
    parser.add_outputs(default="json and srt for a script; for subtitles, their own")
    parser.add_encoding("the text")
    parser.add_options(ModelOptions)
    parser.add_options(Options, only=(*OPTIONS, "prepend_punctuations", "append_punctuations"))
    parser.add_options(WriterOptions)
    return parser


def main(argv: Sequence[str]) -> int:
    arguments = build_parser().parse(argv)
    values = vars(arguments)
    groups = ModelOptions.pick(values), Options.pick(values), WriterOptions.pick(values)
    chosen = expand_formats(arguments.output_format or [])
    language_codes(arguments.language)  # a slip should not cost a download

    from wordclock.formats.given import read_given_text
    from wordclock.formats.reading import subtitle_format

    recordings, text_of = _pairing(arguments.inputs)
    stems, failures = find_recordings(recordings)
    files = found_for_each(stems, failures, text_of)
    texts = found_for_each(stems, failures, lambda path: read_given_text(files[path], arguments.encoding))
    for failure in failures:
        log.error("%s", failure)
    if not stems:
        return 1

    def formats(path: Path) -> list[str]:
        own = subtitle_format(files[path])
        return chosen or ([own] if own else ["json", "srt"])

    entries = plan_outputs(stems, arguments.output_dir, formats, files.values())

    from wordclock.batch.align_recipe import AlignRecipe
    from wordclock.batch.runner import run_files

    return follow(run_files(AlignRecipe(*groups, texts=texts), entries), entries, False, len(failures))


def _pairing(inputs: list[Path]) -> tuple[list[Path], Callable[[Path], Path]]:
    """The recordings, and how to find the text of each."""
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
    texts_in = cache(_texts_by_stem)
    return recordings, lambda path: last if is_pair else _preferred(path, texts_in(path.parent)[path.stem])


def _texts_by_stem(folder: Path) -> dict[str, list[Path]]:
    texts = defaultdict(list)
    try:
        for path in sorted(folder.iterdir()):
            if path.suffix.lower() in TEXT_EXTENSIONS:
                texts[path.stem].append(path)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    return texts


def _preferred(recording: Path, texts: list[Path]) -> Path:
    if not texts:
        raise InputError(f"{recording}: there is no {recording.stem}.txt, .srt, .vtt or .ass beside it")
    text = min(texts, key=lambda path: TEXT_EXTENSIONS.index(path.suffix.lower()))
    if len(texts) > 1:
        log.info("%s: of the texts beside it, taking %s", recording, text.name)
    return text
