"""Reading speaker turns from an RTTM file."""

import re
from pathlib import Path

from wordclock.errors import InputError
from wordclock.formats.reading import read_text
from wordclock.turns import Turn

# People and tools leave spaces in both names, so the fields between them are what marks their ends.
NUMBER, NOTHING = r"[-+]?[\d.]+(?:e[-+]?\d+)?", r"(?:<NA>|NA|-)"
LINE = re.compile(
    rf"SPEAKER (?P<recording>.+) \S+ (?P<start>{NUMBER}) (?P<length>{NUMBER}) (?!{NUMBER} )\S+ \S+ "
    rf"(?P<speaker>.+?)(?: (?:{NOTHING}|\d*\.\d+)(?: {NOTHING}| {NUMBER})?| {NUMBER} {NUMBER})?",
    re.IGNORECASE,
)
LONGEST_LINE = 1000  # characters


def read_rttm(path: Path, encoding: str | None = None) -> dict[str, list[Turn]]:
    """Return the turns of each recording that the file names."""
    turns: dict[str, list[Turn]] = {}
    for number, line in enumerate(read_text(path, encoding).split("\n"), 1):
        if line.split()[:1] != ["SPEAKER"]:
            continue
        try:
            recording, turn = parsed(" ".join(line.split()))
        except ValueError:
            wanted = "SPEAKER recording channel start duration <NA> <NA> name"
            raise InputError(f"{path}: line {number} is not of the form {wanted}") from None
        turns.setdefault(recording, []).append(turn)
    if not turns:
        raise InputError(f"{path}: not an RTTM file, for it has no SPEAKER line")
    return turns


def parsed(line: str) -> tuple[str, Turn]:
    if len(line) > LONGEST_LINE or not (fields := LINE.fullmatch(line)):
        raise ValueError
    start = float(fields["start"])
    if not (turn := Turn(start, start + float(fields["length"]), fields["speaker"])).is_valid:
        raise ValueError
    return fields["recording"], turn


def turns_of(rttm: dict[str, list[Turn]], recording: str | Path, alone: bool = True) -> list[Turn]:
    """Return the turns under the recording's name. If it is `alone` in its job, one name need not match."""
    path = Path(recording)
    for name in (str(path), path.name, path.stem, path.stem.replace(" ", "_")):
        if name in rttm:
            return rttm[name]
    if alone and len(rttm) == 1:
        return next(iter(rttm.values()))
    raise InputError(f"{recording}: the RTTM file has no turns under the name {path.stem}")
