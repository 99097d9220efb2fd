"""Outputs beside each recording, under the names that players look for, and never in another file's place."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from wordclock.batch import resume
from wordclock.batch.naming import Entry, folded
from wordclock.errors import InputError, OutputError
from wordclock.outputs import check_folder, encoded, is_ours, remember_output, write_output
from wordclock.terminal import log

TAGGED = ("srt", "vtt", "ass", "ttml")  # a player reads their language from their name
OWN_LABEL = ".wordclock"  # players show it in their menu


def plan_sidecars(
    recordings: Iterable[Path], formats: Sequence[str], failures: list[InputError]
) -> list[Entry]:
    """Name the outputs but for their language. A recording in a read-only folder goes to `failures`."""
    stems = {path: path.with_suffix("") for path in recordings}
    uses, entries = Counter(map(folded, stems.values())), []
    for path, stem in stems.items():
        try:
            check_folder(path.parent)
        except OutputError as error:
            failures.append(InputError(f"{path}: {error}"))
            continue
        name = stem if uses[folded(stem)] == 1 else path
        entries.append(Entry(path, {format: Path(f"{name}.{format}") for format in formats}, is_beside=True))
    return entries


def write_sidecars(entry: Entry, language: str, texts: Mapping[Path, str | bytes]) -> list[Path]:
    """Write the text for each of the entry's outputs, and return the names that they got."""
    written = []
    for format, output in entry.outputs.items():
        content = encoded(texts[output])
        usual = next(_names(output, format, language))
        path = next(name for name in _names(output, format, language) if _may_hold(name, content))
        if path != usual:
            log.warning("%s is somebody's own, so it stays, and the new one is %s", usual, path.name)
        remember_output(content, "sidecars")
        write_output(path, content)
        written.append(path)
    return written


def finished_sidecars(key: str, entry: Entry) -> list[Path]:
    """Return the outputs that this same work wrote, if all are still as it left them."""
    found = []
    with suppress(OSError):
        names = os.listdir(entry.path.parent)
        for output in entry.outputs.values():
            own = (
                name for name in names if name.startswith(f"{output.stem}.") and name.endswith(output.suffix)
            )
            found += [path for path in map(output.with_name, own) if resume.is_finished(key, [path])][:1]
    return found if len(found) == len(entry.outputs) else []


def _names(output: Path, format: str, language: str) -> Iterator[Path]:
    """Yield Film.en.srt, Film.wordclock.en.srt, Film.wordclock2.en.srt; or Film.json, Film.new.json."""
    for number in count():
        label = f"{OWN_LABEL}{number if number > 1 else ''}" if number else ""
        middle = f"{label}.{language}" if format in TAGGED else ".new" * number
        yield output.with_name(f"{output.stem}{middle}{output.suffix}")


def _may_hold(path: Path, content: bytes) -> bool:
    """Return whether a name is free, or a sidecar of ours. What `align` wrote may be somebody's own text."""
    if not os.path.lexists(path):
        return True
    with suppress(OSError):
        return (old := path.read_bytes()) == content or is_ours(old, "sidecars")
    return False
