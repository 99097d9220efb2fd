"""Speaker turns, and reading them from an RTTM file."""

from math import isfinite
from pathlib import Path
from typing import NamedTuple

from wordclock.errors import InputError
from wordclock.formats.reading import read_text


class Turn(NamedTuple):
    start: float
    end: float
    speaker: str


def read_rttm(path: Path, encoding: str | None = None) -> dict[str, list[Turn]]:
    """Return the turns of each recording that the file names."""
    turns: dict[str, list[Turn]] = {}
    for number, line in enumerate(read_text(path, encoding).split("\n"), 1):
        fields = line.split()
        if fields[:1] != ["SPEAKER"]:
            continue
        try:
            start, length, speaker = float(fields[3]), float(fields[4]), fields[7]
            if not (isfinite(start + length) and length >= 0):
                raise ValueError
        except (IndexError, ValueError):
            wanted = "SPEAKER recording channel start duration <NA> <NA> name"
            raise InputError(f"{path}: line {number} is not of the form {wanted}") from None
        turns.setdefault(fields[1], []).append(Turn(start, start + length, speaker))
    if not turns:
        raise InputError(f"{path}: not an RTTM file, for it has no SPEAKER line")
    return turns


def turns_of(rttm: dict[str, list[Turn]], recording: str | Path, alone: bool = True) -> list[Turn]:
    """Return the turns under the recording's name. If it is `alone` in its job, one name need not match."""
    path = Path(recording)
    for name in (str(path), path.name, path.stem, path.stem.replace(" ", "_")):
        if name in rttm:
            return rttm[name]
    if alone and len(rttm) == 1:
        return next(iter(rttm.values()))
    raise InputError(f"{recording}: the RTTM file has no turns under the name {path.stem}")
