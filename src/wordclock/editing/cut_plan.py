"""Which parts of a recording go: chosen words, and the excess of long pauses."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import pairwise
from math import ceil, floor, inf
from typing import NamedTuple

from wordclock.editing.cut_edges import Frames, Room, cut_edges, on_frames
from wordclock.editing.draft import Token
from wordclock.options import Options
from wordclock.text.spacing import one_line
from wordclock.transcript import SHORTEST_WORD, Cut, Transcript, made_with

SHORTEST_PAUSE = 0.1  # seconds that a shortened pause always keeps, for the consonants on either side
LEAST_SAVING = 0.02  # seconds; a pause that is over its limit by less is not worth a join
LONGEST_HESITATION = 1.0  # seconds between fillers that go as one; a longer time may hold music or laughter

Interval = tuple[float, float]


class Removal(NamedTuple):
    """Words in a row that go, with whatever lies between them."""

    start: float
    end: float
    tokens: list[Token]


def chosen_words(tokens: list[Token], fillers: bool, left_out: Collection[Token]) -> dict[Token, str]:
    """Return the words that are to go, each with its reason."""
    reasons = {token: "text" for token in tokens if token in left_out}
    reasons |= {token: "filler" for token in tokens if fillers and token.word.get("filler")}
    return reasons | {token: "struck" for token in tokens if token.word.get("struck")}


def spoken_over(tokens: list[Token], reasons: Mapping[Token, str]) -> list[Token]:
    """Return the chosen words that cannot go, because another speaker's kept words sound at the same time."""
    kept = _merged(_interval(token) for token in _in_time(tokens) if token not in reasons)
    chosen = [(token, *_interval(token)) for token in _in_time(reasons)]
    return [
        token
        for token, start, end in chosen
        if end - start - sum(b - a for a, b in _outside((start, end), kept))
        > min(SHORTEST_WORD, (end - start) / 2)
    ]


def planned_cuts(
    transcript: Transcript,
    tokens: list[Token],
    reasons: Mapping[Token, str],
    max_pause: float | None,
    frames: Frames | None,
) -> list[Cut]:
    """Return the cuts in order. Speech that has no words, or a voiced sound, is never taken for a pause."""
    spoken, length = _in_time(tokens), transcript["duration"]
    removals = list(_removals(spoken, reasons))
    holes = [notice for notice in transcript["warnings"] if notice["kind"] in ("hole", "unscripted")]
    going = _merged(removal[:2] for removal in removals)
    sounds = [(span["start"], span["end"]) for span in (*holes, *transcript["untranscribed"])]
    sounds += _outside((0.0, length), _merged(transcribed_clips(transcript)))  # which was never transcribed
    staying = [part for sound in sounds for part in _outside(sound, going)]
    staying += [_interval(token) for token in spoken if token not in reasons]
    middles = [(removal.start + removal.end) / 2 for removal in removals]
    longest_pause = inf if max_pause is None else max(max_pause, SHORTEST_PAUSE)
    cuts: list[Cut] = []
    for start, end in _outside((0.0, length), _merged(staying)):
        inside = removals[bisect_left(middles, start) : bisect_right(middles, end)]
        for room, going_here in _rooms(start, end, inside, longest_pause):
            first, last = _edges(room, length, frames)
            first = max(first, cuts[-1]["end"]) if cuts else first
            if last > first:
                cuts.append(_cut(first, last, going_here, reasons))
    return cuts


def transcribed_clips(transcript: Transcript) -> list[Interval]:
    return Options.pick({"clip_timestamps": made_with(transcript).get("clip_timestamps", "0")}).clips


def _removals(spoken: list[Token], reasons: Mapping[Token, str]) -> Iterator[Removal]:
    run: list[Token] = []
    end = 0.0
    for token in [*spoken, None]:
        goes = token in reasons
        is_late = token and token.word["start"] - end > LONGEST_HESITATION
        if run and (not goes or (token and is_late and "filler" in (reasons[token], reasons[run[-1]]))):
            yield Removal(run[0].word["start"], end, run)
            run = []
        if token and goes:
            end = max(token.word["end"], end if run else 0.0)
            run.append(token)


def _rooms(
    start: float, end: float, removals: list[Removal], longest_pause: float
) -> Iterator[tuple[Room, list[Token]]]:
    """Yield the room for each cut between two sounds that stay, with the words that it removes."""
    spans = [(max(removal.start, start), min(removal.end, end)) for removal in removals]
    if end - start - sum(b - a for a, b in spans) > longest_pause + LEAST_SAVING * (not removals):
        first, last = (spans[0][0], spans[-1][1]) if spans else [(start + end) / 2] * 2
        yield Room(start, first, last, end, longest_pause), [t for each in removals for t in each.tokens]
    elif removals:
        borders = [start, *((before[1] + after[0]) / 2 for before, after in pairwise(spans)), end]
        for removal, span, (a, b) in zip(removals, spans, pairwise(borders), strict=True):
            yield Room(a, *span, b, longest_pause), removal.tokens


def _edges(room: Room, length: float, frames: Frames | None) -> Interval:
    """Return a room's cut. At either end of the recording, the pause is left beside the speech."""
    start, end = cut_edges(room)
    opens, closes = room.start <= 0, room.end >= length
    pause = (start - room.start) + (room.end - end)
    if opens and (room.first == room.last or start < LEAST_SAVING):
        last = room.end - pause if room.first == room.last else end
        whole = ceil(last * frames.rate) if frames else 0
        if frames and whole / frames.rate > room.end:
            whole = floor(last * frames.rate)
        return 0.0, length if closes else whole / frames.rate if frames else last
    if closes and (room.first == room.last or length - end < LEAST_SAVING):
        return room.start + pause if room.first == room.last else start, length
    start, end = on_frames((start, end), room, frames) if frames else (start, end)
    return max(start, 0.0), min(end, length)


def _cut(start: float, end: float, tokens: list[Token], reasons: Mapping[Token, str]) -> Cut:
    own = [reasons[token] for token in tokens]
    reason = next((each for each in ("struck", "text", "filler") if each in own), "pause")
    return Cut(start=start, end=end, reason=reason, text=one_line("".join(token.text for token in tokens)))


def _interval(token: Token) -> Interval:
    return token.word["start"], token.word["end"]


def _in_time(tokens: Iterable[Token]) -> list[Token]:
    return sorted((token for token in tokens if token.word.get("spoken", True)), key=_interval)


def _merged(intervals: Iterable[Interval]) -> list[Interval]:
    merged: list[Interval] = []
    for start, end in sorted(intervals):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _outside(interval: Interval, others: list[Interval]) -> Iterator[Interval]:
    """Yield the parts of an interval that none of the others covers. Those are in order and apart."""
    start, end = interval
    for first, last in others[max(bisect_left(others, (start,)) - 1, 0) : bisect_left(others, (end,))]:
        if first > start:
            yield start, first
        start = max(start, last)
    if end > start:
        yield start, end
