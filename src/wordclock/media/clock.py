"""Keeping decoded sound on the media's clock: which timestamps to believe, and what was lost."""

from collections import deque
from collections.abc import Iterable, Iterator

from av import AudioFrame

from wordclock.transcript import Notice

# A frame, its time if it has one, and whether something unreadable came just before it.
Stamped = tuple[AudioFrame, float | None, bool]

TOLERANCE = 0.015  # seconds; less than one packet of any common codec, more than timestamps' rounding
CONFIRMING_FRAMES = 16  # frames that must agree before a jump is believed
LONGEST_OVERLAP = 0.25  # a longer step back is a new clock, not the same sound again
MOST_DRIFT = 0.01  # the share of the sound that may be skipped to keep up with a slow clock
SHORTEST_REPORTED_GAP = 0.05
LONGEST_PACKET = 1.0  # seconds; those of MPEG streams hold up to 0.7
MESSAGES = {
    "damage": "the audio is damaged and could not be read",
    "gap": "the file holds no audio",
    "clock": "the timestamps jump and are not followed; later times count on from this point",
    "truncated": "the file ends early, and this part is missing",
}


class Clock:
    """Places frames one after another, and follows a jump in their times when the next frames confirm it."""

    def __init__(
        self, warnings: list[Notice], longest_gap: float, confirming: int = CONFIRMING_FRAMES
    ) -> None:
        self.now = 0.0
        self._warnings, self._longest_gap, self._confirming = warnings, longest_gap, confirming
        self._ignored = 0.0  # the sum of the jumps that were not followed
        self._silence = self._skipped = 0.0

    def start_part(self) -> float:
        """Return the time at which the next of several joined files starts, with timestamps of its own."""
        self._ignored = 0.0
        return self.now

    def placed(self, frames: Iterable[Stamped]) -> Iterator[AudioFrame | float]:
        """Yield the frames, and between them seconds of silence to add or, if negative, of sound to skip."""
        waiting: deque[Stamped] = deque()
        for stamped in frames:
            waiting.append(stamped)
            while waiting and (len(waiting) == self._confirming or not self._may_jump(waiting[0][1])):
                yield from self._place_first(waiting)
        while waiting:
            yield from self._place_first(waiting)

    def _may_jump(self, time: float | None) -> bool:
        return time is not None and (abs(time - self._ignored - self.now) > TOLERANCE or not self.now)

    def _place_first(self, waiting: deque[Stamped]) -> Iterator[AudioFrame | float]:
        frame, time, after_damage = waiting[0]
        shift = self._followed(self._agreed_jump(waiting)) if self._may_jump(time) else 0.0
        if after_damage:
            self.report("damage", self.now, self.now + max(shift, frame.samples / frame.rate))
        elif shift >= SHORTEST_REPORTED_GAP and self.now:
            self.report("gap", self.now, self.now + shift)
        if shift:
            yield shift
        self.now += shift + frame.samples / frame.rate
        waiting.popleft()
        yield frame

    def _agreed_jump(self, waiting: deque[Stamped]) -> float:
        """Return the smallest jump that all waiting frames agree on: 0 for jitter or a stray timestamp."""
        jumps, expected = [], self.now + self._ignored
        for frame, time, _ in waiting:
            if time is not None:
                jumps.append(time - expected)
            expected += frame.samples / frame.rate
        if len(jumps) == 1 and self.now:
            return 0.0
        # A later jump, the other way and far larger, says nothing about this one.
        jumps = jumps[:2] + [jump for jump in jumps[2:] if abs(jump) < abs(jumps[0]) + 1]
        agreed = max(min(jumps), 0.0) + min(max(jumps), 0.0)
        return agreed if abs(agreed) > (TOLERANCE if self.now else 1e-6) else 0.0

    def _followed(self, jump: float) -> float:
        # The allowance keeps a small file with many wild timestamps from turning into days of silence.
        allowance = self._longest_gap + 10 * (self.now - self._silence) - self._silence
        if 0 <= jump <= min(self._longest_gap, allowance):
            self._silence += jump
            return jump
        if -LONGEST_OVERLAP <= jump < 0:
            self._skipped -= jump if self.now else 0.0
            if self._skipped <= LONGEST_OVERLAP + MOST_DRIFT * self.now:
                return jump
        self._ignored += jump
        self.report("clock", self.now, self.now)
        return 0.0

    @property
    def just_damaged(self) -> bool:
        """Whether the last frames were damaged, as they are when a file is cut inside a packet."""
        last = self._warnings[-1] if self._warnings else None
        return bool(last and last["kind"] == "damage" and last["start"] > self.now - LONGEST_PACKET)

    def report_cut(self, end: float) -> None:
        """Warn that the file ends early, in place of the damage that the cut did to its last packet."""
        self.report("truncated", self._warnings.pop()["start"] if self.just_damaged else self.now, end)

    def report(self, kind: str, start: float, end: float) -> None:
        """Add a warning, or lengthen the last one if it says the same of nearly the same place."""
        last = self._warnings[-1] if self._warnings else None
        if last and last["kind"] in (kind, "damage" if kind == "gap" else kind) and start - last["end"] < 1:
            last["end"] = max(last["end"], end)
        else:
            self._warnings.append(Notice(kind=kind, start=max(start, 0.0), end=end, message=MESSAGES[kind]))
