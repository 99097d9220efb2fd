"""Turns: the stretches in which one person speaks."""

import re
from collections.abc import Iterable, Mapping
from math import isfinite
from operator import itemgetter
from typing import Any, NamedTuple

from wordclock.errors import UsageError
from wordclock.transcript import SpeakerTurn, Transcript

PAUSE = 0.25  # seconds of silence that end a turn, as in VoxConverse's labels


class Turn(NamedTuple):
    start: float
    end: float
    speaker: str

    @property
    def is_valid(self) -> bool:
        return isfinite(self.end - self.start) and self.start <= self.end


def as_turns(given: Iterable[Any]) -> list[Turn]:
    """Read a caller's turns: triples of start, end and speaker, or mappings with those keys."""
    turns = []
    for item in given if isinstance(given, Iterable) else [given]:
        try:
            start, end, speaker = (item[key] for key in Turn._fields) if isinstance(item, Mapping) else item
            turns.append(Turn(float(start), float(end), str(speaker)))
            if isinstance(item, str) or not turns[-1].is_valid:
                raise ValueError
        except (KeyError, TypeError, ValueError):
            raise UsageError(f"a turn in speakers must be (start, end, speaker), not {item!r:.80}") from None
    return turns


def joined_turns(turns: Iterable[Turn]) -> list[Turn]:
    """Join each speaker's turns that overlap or are less than PAUSE apart, and sort all by their starts."""
    joined: list[list[Any]] = []
    latest: dict[str, list[Any]] = {}
    for start, end, speaker in sorted(turns, key=itemgetter(0)):
        if (last := latest.get(speaker)) and start - last[1] < PAUSE:
            last[1] = max(last[1], end)
        else:
            latest[speaker] = [start, end, speaker]
            joined.append(latest[speaker])
    return [Turn(*turn) for turn in joined]


def word_turns(transcript: Transcript) -> list[Turn]:
    """Return a turn for each spoken word that has a speaker, or for its segment if that has no words."""
    return [
        Turn(part["start"], part["end"], speaker)
        for segment in transcript["segments"]
        for part in segment.get("words") or (segment,)
        if (speaker := part.get("speaker") or segment.get("speaker")) and part.get("spoken", True)
    ]


def turns_in(transcript: Transcript) -> list[Turn]:
    """Return the transcript's turns. If they lack a speaker, as after an edit, make them of its words."""
    saved = [Turn(turn["start"], turn["end"], turn["speaker"]) for turn in transcript.get("turns", ())]
    said = word_turns(transcript)
    is_current = {turn.speaker for turn in said} <= {turn.speaker for turn in saved}
    return saved if is_current else joined_turns(said)


def with_turns(transcript: Transcript, turns: Iterable[Turn]) -> Transcript:
    listed = [SpeakerTurn(start=start, end=end, speaker=speaker) for start, end, speaker in sorted(turns)]
    return {**transcript, "turns": listed}


def channels_of_speakers(transcript: Transcript) -> dict[str | None, int]:
    """Return the channel of each speaker that has one, which only split channels do."""
    channels: dict[str | None, int] = {}
    for segment in transcript["segments"]:
        match = re.fullmatch(r"Channel (\d{1,4})", segment.get("speaker", ""))
        if isinstance(channel := int(match[1]) if match else segment.get("channel"), int):
            channels[segment.get("speaker")] = channel
    return channels
