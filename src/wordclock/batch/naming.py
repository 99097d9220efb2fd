"""Which recordings a job has and where each one's outputs go, settled before any work."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TypeVar

from wordclock.errors import InputError, UsageError
from wordclock.outputs import COPY_ENDINGS, STANDARD_OUTPUT, Inputs, check_folder, output_path

T = TypeVar("T")

STANDARD_INPUT = Path("-")
# What counts as a recording inside a folder. A file that is named outright may have any extension.
MEDIA_EXTENSIONS = frozenset(
    """3g2 3gp aac ac3 aif aifc aiff amr ape asf au avi awb caf dss dts dv eac3 f4v flac flv gsm m2t m2ts m4a
    m4b m4v mka mkv mov mp2 mp3 mp4 mpeg mpg mpga mts mxf oga ogg ogv opus rm rmvb sph spx ts tta vob w64 wav
    weba webm wma wmv wtv wv""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Entry:
    """One recording of a job."""

    path: Path
    outputs: dict[str, Path]  # by format
    is_beside: bool = False  # then their final names wait for the language; see `sidecars`


def find_recordings(paths: Sequence[Path]) -> tuple[dict[Path, Path], list[InputError]]:
    """Return each recording with its own stem inside the output folder, and the unusable inputs.

    A folder's tree is mirrored, under the folder's name if there are several.
    """
    stems: dict[Path, Path] = {}
    failures: list[InputError] = []
    folders = _told_apart(path for path in paths if path != STANDARD_INPUT and os.path.isdir(path))
    seen: set[Path] = set()
    for given in paths:
        try:
            for path, stem in _expanded(given, folders, failures):
                if _absolute(path) not in seen:
                    seen.add(_absolute(path))
                    stems[path] = stem
        except OSError as error:
            failures.append(InputError(f"{given}: {error.strerror}"))
    return _distinct(stems), failures


def _expanded(
    given: Path, folders: dict[Path, Path], failures: list[InputError]
) -> Iterator[tuple[Path, Path]]:
    if given == STANDARD_INPUT:
        yield given, Path("stdin")
    elif given in folders:
        if not (found := list(_walked(given, failures))):
            failures.append(InputError(f"{given}: there are no recordings in this folder"))
        yield from ((path, folders[given] / path.parent.relative_to(given) / _stem(path)) for path in found)
    else:
        given.stat()
        yield given, Path(_stem(given))


def _stem(path: Path) -> str:
    return path.stem if path.stem.strip(".") else path.name  # "...wav" must not lead out of the folder


def _walked(folder: Path, failures: list[InputError]) -> Iterator[Path]:
    def failed(error: OSError) -> None:
        failures.append(InputError(f"{error.filename}: {error.strerror}"))

    for parent, children, names in os.walk(folder, onerror=failed, followlinks=True):
        here = Path(parent)
        above = {path.resolve() for path in (here, *_absolute(here).parents)}  # a link to these is a loop
        children[:] = sorted(
            name for name in children if name[0] != "." and (here / name).resolve() not in above
        )
        for name in sorted(names):
            if (
                name[0] != "."
                and not name.endswith(COPY_ENDINGS)
                and Path(name).suffix[1:].lower() in MEDIA_EXTENSIONS
            ):
                yield here / name


def _distinct(stems: dict[Path, Path]) -> dict[Path, Path]:
    """Give stems that clash the folders that tell them apart, then their extension, then a number."""
    for group in _clashes(stems):
        folders = _told_apart(path.parent for path in group)
        if any(folder.parts for folder in folders.values()):
            stems |= {path: folders[path.parent] / stems[path].name for path in group}
    for group in _clashes(stems):
        stems |= {path: stems[path].with_name(stems[path].name + path.suffix) for path in group}
    taken = {folded(stem) for stem in stems.values()}
    for group in _clashes(stems):
        for path in group[1:]:
            numbered = (Path(f"{stems[path]}.{number}") for number in count(2))
            stems[path] = next(stem for stem in numbered if folded(stem) not in taken)
            taken.add(folded(stems[path]))
    return stems


def _clashes(stems: Mapping[Path, Path]) -> list[list[Path]]:
    groups = defaultdict(list)
    for path, stem in stems.items():
        groups[folded(stem)].append(path)
    return [group for group in groups.values() if len(group) > 1]


def folded(path: Path) -> str:
    """Return a path in the form in which the file systems of macOS and Windows compare names."""
    return unicodedata.normalize("NFC", str(path)).casefold()


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))


def _told_apart(folders: Iterable[Path]) -> dict[Path, Path]:
    """Return each folder's path without the start that they all share."""
    parts = {folder: _absolute(folder).parts for folder in folders}
    routes = {folder: [root.strip(":/\\"), *rest] for folder, (root, *rest) in parts.items()}  # C:\ is C
    shared = len(os.path.commonprefix(list(routes.values())))
    return {folder: Path(*route[shared:]) for folder, route in routes.items()}


def found_for_each(
    stems: dict[Path, Path], failures: list[InputError], find: Callable[[Path], T]
) -> dict[Path, T]:
    """Return what goes with each recording. One that lacks it moves from `stems` to `failures`."""
    found = {}
    for path in list(stems):
        try:
            found[path] = find(path)
        except InputError as error:
            failures.append(error)
            del stems[path]
    return found


def plan_outputs(
    stems: Mapping[Path, Path],
    folder: Path,
    formats: Callable[[Path], Sequence[str]],
    other_inputs: Iterable[Path] = (),
) -> list[Entry]:
    """Name the outputs of each recording, in the formats that it is to get, and check their folders."""
    if folder == STANDARD_OUTPUT:
        if sum(len(formats(path)) for path in stems) > 1:
            raise UsageError("-o - prints one file, so give one input and one format with -f")
        return [Entry(path, dict.fromkeys(formats(path), STANDARD_OUTPUT)) for path in stems]
    inputs, taken, entries = Inputs([*stems, *other_inputs]), set(), []
    for path, stem in stems.items():
        outputs = {}
        for format in formats(path):
            name = stem.name
            while folded(output := output_path(folder / stem.parent, name, format, inputs)) in taken:
                name += ".new"
            taken.add(folded(output))
            outputs[format] = output
        entries.append(Entry(path, outputs))
    for each in sorted({folder / stem.parent for stem in stems.values()}):
        check_folder(each)
    return entries
