"""Labelled recordings: a sound file with a JSON file of the same name beside it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NotRequired, TypedDict


class TimedWord(TypedDict):
    word: str
    start: float
    end: float
    borders: NotRequired[list[float]]  # between its phones


@dataclass(frozen=True)
class Recording:
    path: Path
    text: str
    language: str | None
    speaker: str | None
    duration: float  # 0 where the labels do not give it
    words: list[TimedWord]  # empty where nobody timed them


def load_recording(path: Path) -> Recording:
    labels = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    return Recording(
        path,
        labels["text"],
        labels["language"],
        labels.get("speaker"),
        labels.get("duration", 0.0),
        labels.get("words", []),
    )


def load_set(folder: Path, pattern: str = "*") -> list[Recording]:
    """Load the folder's recordings whose names match the pattern, in name order."""
    if not folder.is_dir():
        raise SystemExit(f"{folder} is not a folder")
    return [load_recording(path) for path in sorted(folder.glob(pattern)) if path.suffix != ".json"]
