"""Giving speakers the names that the user chose."""

import logging
from collections.abc import Collection, Mapping, Sequence
from typing import Any, cast

from wordclock.transcript import Transcript
from wordclock.turns import channels_of_speakers

log = logging.getLogger("wordclock")


def speakers_of(transcript: Transcript) -> list[str]:
    """Return the speakers in the order of their first words. Those who have only turns come last."""
    said = [each for segment in transcript["segments"] for each in (segment, *segment.get("words", ()))]
    holders: list[Any] = [*said, *transcript.get("turns", ())]
    return list(dict.fromkeys(holder["speaker"] for holder in holders if "speaker" in holder))


def with_names(transcript: Transcript, names: Sequence[str], kept: Collection[str] = ()) -> Transcript:
    """Rename the speakers. `OLD=NEW` renames one, and plain names go in order to the rest not `kept`."""
    if not names:
        return transcript
    speakers = speakers_of(transcript)
    if channels := channels_of_speakers(transcript):  # a silent channel keeps its place among the names
        by_number = {number: speaker for speaker, number in channels.items() if speaker}
        speakers = [
            by_number.get(number, f"Channel {number}") for number in range(1, max(channels.values()) + 1)
        ]
    new = {
        old.strip(): name.strip() for old, _, name in (each.partition("=") for each in names if "=" in each)
    }
    plain = [name for name in names if "=" not in name and name not in set(kept) & set(speakers)]
    rest = [speaker for speaker in speakers if speaker not in new and speaker not in kept]
    if unused := [*(old for old in new if old not in speakers), *plain[len(rest) :]]:
        log.warning("speaker_names: no speaker for %s among the %d found", ", ".join(unused), len(speakers))
    return renamed(transcript, new | dict(zip(rest, plain, strict=False)))


def renamed(transcript: Transcript, names: Mapping[str, str]) -> Transcript:
    """Return a copy in which these speakers have new names. Two that get the same name become one."""

    def named(holder: Any) -> Any:
        own = {"speaker": names[holder["speaker"]]} if holder.get("speaker") in names else {}
        return holder | own | ({"words": list(map(named, holder["words"]))} if "words" in holder else {})

    copy: dict[str, Any] = {**transcript, "segments": list(map(named, transcript["segments"]))}
    channels = channels_of_speakers(transcript)
    for old, segment in zip(transcript["segments"], copy["segments"], strict=True):
        if old.get("speaker") in channels.keys() & names.keys():
            segment["channel"] = channels[old["speaker"]]
    if "turns" in transcript:
        copy["turns"] = list(map(named, transcript["turns"]))
    if embeddings := transcript.get("speaker_embeddings"):
        copy["speaker_embeddings"] = {names.get(name, name): vector for name, vector in embeddings.items()}
    return cast(Transcript, copy)
