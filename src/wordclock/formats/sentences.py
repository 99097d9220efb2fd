"""Segments for a reader: a sentence that another speaker has cut into scraps is put together again."""

from functools import reduce

from wordclock.text.sentence_ends import ends_sentence
from wordclock.transcript import Segment

LONGEST_BREAK = 1.5  # seconds; whoever is silent for longer has given up the floor


def whole_sentences(segments: list[Segment]) -> list[Segment]:
    """Return the segments in the order of their starts, with each interrupted one joined to its rest."""
    return [reduce(joined, (segments[index] for index in row)) for row in reading_order(segments)]


def reading_order(segments: list[Segment]) -> list[list[int]]:
    """Return the places of the segments that make each row of `whole_sentences`."""
    rows: list[Segment] = []
    places: list[list[int]] = []
    latest: dict[str | None, int] = {}  # each speaker's last row
    for index, (before, segment) in enumerate(zip([None, *segments], segments, strict=False)):
        speaker = segment.get("speaker")
        place = latest.get(speaker)
        was_interrupted = (
            place is not None and before and (before.get("speaker") != speaker or place < len(rows) - 1)
        )
        if was_interrupted and place is not None and goes_on(rows[place], segment):
            rows[place] = joined(rows[place], segment)
            places[place].append(index)
        else:
            latest[speaker] = len(rows)
            rows.append(segment)
            places.append([index])
    return places


def goes_on(row: Segment, segment: Segment) -> bool:
    """Return whether the segment is the rest of the row's sentence. A given text keeps its own lines."""
    if segment.get("cue") or any("role" in word for word in segment.get("words", ())):
        return False
    return not ends_sentence(row["text"]) and segment["start"] - row["end"] <= LONGEST_BREAK


def joined(row: Segment, rest: Segment) -> Segment:
    whole = row.copy()
    whole["text"], whole["end"] = row["text"] + rest["text"], max(row["end"], rest["end"])
    if "words" in row and "words" in rest:
        whole["words"] = row["words"] + rest["words"]
    else:
        whole.pop("words", None)
    return whole
