"""Speakers that are already known: one to a channel, or the turns that a diarizer found."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby
from math import isfinite
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from wordclock.errors import InputError
from wordclock.formats.reading import read_text
from wordclock.transcript import Encode, Segment, Transcript, Word

_start = itemgetter("start")


class Turn(NamedTuple):
    start: float
    end: float
    speaker: str


def read_rttm(path: Path, encoding: str | None = None) -> dict[str, list[Turn]]:
    """The turns of each recording that the file names."""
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
    """Those filed under the recording's name. If it is `alone` in its job, a lone name need not match."""
    path = Path(recording)
    for name in (str(path), path.name, path.stem, path.stem.replace(" ", "_")):
        if name in rttm:
            return rttm[name]
    if alone and len(rttm) == 1:
        return next(iter(rttm.values()))
    raise InputError(f"{recording}: the RTTM file has no turns under the name {path.stem}")


def with_speakers(
    transcripts: Sequence[Transcript], by_channel: bool, turns: Sequence[Turn] | None, encode: Encode
) -> Transcript:
    """From one recording's transcript, or from one for each of its channels."""
    transcript = join_channels(transcripts, encode) if by_channel else transcripts[0]
    return label_speakers(transcript, turns, encode) if turns else transcript


def label_speakers(transcript: Transcript, turns: Sequence[Turn], encode: Encode) -> Transcript:
    """Give each word the speaker whose turns cover most of it, and split segments where that changes."""
    speaker_at, segments = _Speakers(turns), []
    for segment in transcript["segments"]:
        if not segment.get("words"):
            segments.append(_spoken_by(segment, speaker_at(segment["start"], segment["end"])))
            continue
        words = [_said_by(word, speaker_at(word["start"], word["end"])) for word in segment["words"]]
        segments += [_part(segment, list(run), encode) for _, run in groupby(words, itemgetter("speaker"))]
    return _with_segments(transcript, segments)


def join_channels(transcripts: Sequence[Transcript], encode: Encode) -> Transcript:
    """One transcript in order of time. A segment is split wherever another channel's word comes between."""
    sources = [
        _spoken_by(segment, f"Channel {number}")
        for number, transcript in enumerate(transcripts, 1)
        for segment in transcript["segments"]
    ]
    words = [(word, segment) for segment in sources for word in segment.get("words", ())]
    words.sort(key=lambda pair: pair[0]["start"])
    segments = [segment for segment in sources if not segment.get("words")]
    for _, pairs in groupby(words, lambda pair: id(pair[1])):
        run = list(pairs)
        source = run[0][1]
        part = _part(source, [_said_by(word, source["speaker"]) for word, _ in run], encode)
        # A segment's own start may lie before its first word, and must not put words out of order.
        part["start"], part["end"] = run[0][0]["start"], run[-1][0]["end"]
        segments.append(part)
    joined = _with_segments(
        max(transcripts, key=lambda each: len(each["text"])), sorted(segments, key=_start)
    )
    joined["duration"] = max(each["duration"] for each in transcripts)
    joined["windows"] = sorted((window for each in transcripts for window in each["windows"]), key=_start)
    joined["untranscribed"] = sorted(
        (span for each in transcripts for span in each["untranscribed"]), key=_start
    )
    # Damage to the file is met on every channel.
    notices = {tuple(notice.values()): notice for each in transcripts for notice in each["warnings"]}
    joined["warnings"] = sorted(notices.values(), key=_start)
    return joined


class _Speakers:
    """Who speaks in a stretch. Ask in order of time: where two speak at once, the last speaker goes on."""

    def __init__(self, turns: Iterable[Turn]) -> None:
        self._turns = sorted(turns)
        self._starts = [turn.start for turn in self._turns]
        # For each turn, the one that ends last among those begun so far.
        self._longest = list(accumulate(self._turns, _later))
        self._last: str | None = None

    def __call__(self, start: float, end: float) -> str:
        if end > start or self._last is None:  # a script's unspoken word stays with the word before
            self._last = self._most_heard(start, end) or self._nearest(start, end)
        return self._last

    def _most_heard(self, start: float, end: float) -> str | None:
        first, stop = bisect_right(self._longest, start, key=itemgetter(1)), bisect_left(self._starts, end)
        covered: Counter[str] = Counter()
        for turn in self._turns[first:stop]:
            covered[turn.speaker] += max(round(1000 * (min(end, turn.end) - max(start, turn.start))), 0)
        return max(+covered, key=lambda speaker: (covered[speaker], speaker == self._last), default=None)

    def _nearest(self, start: float, end: float) -> str:
        after = bisect_left(self._starts, end)
        near = self._longest[max(after - 1, 0) : after] + self._turns[after : after + 1]
        return min(near, key=lambda turn: max(turn.start - end, start - turn.end)).speaker


def _later(one: Turn, other: Turn) -> Turn:
    return other if other.end > one.end else one


def _said_by(word: Word, speaker: str) -> Word:
    return {**word, "speaker": speaker}


def _spoken_by(segment: Segment, speaker: str) -> Segment:
    return {**segment, "speaker": speaker}


def _part(segment: Segment, words: list[Word], encode: Encode) -> Segment:
    """The segment cut down to these of its words, which one speaker says."""
    part = _spoken_by(segment, words[0]["speaker"])
    part["words"] = words
    if len(words) < len(segment["words"]):
        part["text"] = "".join(word["word"] for word in words)
        part["start"], part["end"], part["tokens"] = words[0]["start"], words[-1]["end"], encode(part["text"])
    return part


def _with_segments(transcript: Transcript, segments: list[Segment]) -> Transcript:
    for number, segment in enumerate(segments):
        segment["id"] = number
    return {**transcript, "segments": segments, "text": "".join(segment["text"] for segment in segments)}
