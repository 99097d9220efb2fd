"""From given turns to the speaker of each word."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate
from operator import itemgetter

from wordclock.speakers.channels import join_channels
from wordclock.speakers.segments import said_by, split_by_speaker, spoken_by, with_segments
from wordclock.transcript import Encode, Transcript
from wordclock.turns import Turn, with_turns


def with_speakers(
    transcripts: Sequence[Transcript], by_channel: bool, turns: Sequence[Turn] | None, encode: Encode
) -> Transcript:
    """Return one transcript from that of a recording, or from one for each of its channels."""
    transcript = join_channels(transcripts, encode) if by_channel else transcripts[0]
    return label_speakers(transcript, turns, encode) if turns else transcript


def label_speakers(transcript: Transcript, turns: Sequence[Turn], encode: Encode) -> Transcript:
    """Give each word the speaker whose turns cover most of it, and split segments where that changes."""
    speaker_at, segments = _Speakers(turns), []
    for segment in transcript["segments"]:
        if not segment.get("words"):
            segments.append(spoken_by(segment, speaker_at(segment["start"], segment["end"])))
            continue
        words = [said_by(word, speaker_at(word["start"], word["end"])) for word in segment["words"]]
        segments += split_by_speaker(segment, words, encode)
    return with_turns(with_segments(transcript, segments), turns)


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
            self._last = self._most_covering(start, end) or self._nearest(start, end)
        return self._last

    def _most_covering(self, start: float, end: float) -> str | None:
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
