"""What an interface has seen of its jobs so far: their progress, and which of their segments are new."""

from wordclock.pipeline.transcribe_job import TranscribeJob
from wordclock.transcript import Segment


class Tally:
    """Channels of one recording count as that recording once."""

    def __init__(self) -> None:
        self._running: dict[TranscribeJob, int] = {}  # with the segments that were handed out
        self._ended_seconds = 0.0

    def add(self, job: TranscribeJob) -> TranscribeJob:
        self._running[job] = 0
        return job

    def fresh_segments(self, job: TranscribeJob, is_last: bool) -> list[Segment]:
        fresh = job.segments[self._running[job] :]
        self._running[job] += len(fresh)
        if is_last:
            del self._running[job]
            self._ended_seconds += job.done_seconds * _share(job)
        return fresh

    @property
    def has_ended(self) -> bool:
        return not self._running

    @property
    def seconds(self) -> tuple[float, float]:
        """The seconds of audio that are done, and all that are known of."""
        done = total = self._ended_seconds
        for job in self._running:
            done += job.done_seconds * _share(job)
            total += max(job.audio.expected_duration or 0.0, job.done_seconds) * _share(job)
        return done, total


def _share(job: TranscribeJob) -> float:
    return 1 if job.audio.only_channel is None else 1 / job.audio.channels
