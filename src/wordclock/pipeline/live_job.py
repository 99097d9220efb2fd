"""The job of following a live stream. It transcribes the last few seconds again and again, in passes."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np

from wordclock.asr.language_choice import LanguageChoice
from wordclock.asr.prompts import Prompts
from wordclock.media.feed import Feed
from wordclock.media.mel import FRAME_RATE, HOP, WINDOW_SAMPLES
from wordclock.options import Options
from wordclock.pipeline import finality
from wordclock.pipeline.base import Job, Route
from wordclock.pipeline.live_backlog import SHORTEST_BACKLOG, Backlog
from wordclock.pipeline.scheduler import Scheduler
from wordclock.pipeline.transcription import TRANSCRIPTION
from wordclock.pipeline.window import OpenWindow, WindowRecord, WindowResult, WindowTask, empty_record
from wordclock.text.sentence_ends import ends_sentence
from wordclock.transcript import SAMPLE_RATE, Dropped, Notice, Segment, Word, settle_times, spoken_words
from wordclock.vad.loudness import Loudness, frame_at
from wordclock.windows.merge import middle
from wordclock.windows.plan import MARGIN, SHORTEST_CLIP, Clip, silent_lead

# In seconds of sound. benchmarks/live.py measures what they cost and gain.
STEP = 0.25  # the least between two passes; a slow machine takes whatever has come
IDLE_STEP = 0.5  # the same while the sound gives no words
DULL_STEP = 1.0  # and while it hardly rises above the background, by DULL_DB
DULL_DB = 8.0
BEHIND = 5.0  # a pass with so much new sound is decoded as a file's window is
LONGEST_CONTEXT, SHORTEST_CONTEXT = 8.0, 3.0  # of final words that stay in the window
LONG_PAUSE = 2.0  # after which none stay
WORDLESS = 3.0  # of sound without words that stays in the window
LONGEST_HOLE = 12.0  # the same, where the VAD finds a voice in it
LONGEST_WINDOW = 25.0  # that a pass may leave, so that the next has room for new sound
KNOWN_LANGUAGE = 1.5  # of sure speech in a language, from which its words do not wait for more
SHORTEST_HOLE = 0.3  # that is worth a warning
BEAMS = 4  # cheap for a few new tokens, and they make up for the sound that a pass cannot have yet


@dataclass(frozen=True)
class LiveUpdate:
    """What one pass has changed."""

    final: list[Word]
    partial: list[Word]
    warnings: list[Notice]
    dropped: list[Dropped]
    seconds: float  # of the stream that have been transcribed
    lag: float  # seconds of it that are overdue
    origin: Segment | None  # the latest segment of any pass, for its language and figures


class LiveJob(Job):
    """Each pass is a window of the transcription route: some final words for context, and all sound since.

    When more than a window of sound is waiting, it catches up through a `Backlog` instead.
    """

    is_interactive = is_urgent = is_live = True

    def __init__(self, scheduler: Scheduler, feed: Feed, options: Options) -> None:
        super().__init__()
        self._scheduler, self.recognizer, self.feed = scheduler, scheduler.models.recognizer, feed
        feed.on_change = scheduler.changes.add
        self.configure(options)
        self._updates: deque[LiveUpdate] = deque()
        self._samples, self._first = np.zeros(0, np.float32), 0  # the window, and its first frame
        self._passed = 0.0  # where the last pass ended
        self._settled = 0.0  # nothing before this can change
        self._context: list[Word] = []  # the final words in the window
        self._context_language = self._language = ""
        self._origin: Segment | None = None
        self._pending: list[finality.Candidate] = []
        self._tasks: deque[WindowTask] = deque()
        self._open: OpenWindow | None = None  # the pass that is under way
        self._backlog: Backlog | None = None
        self._is_last = self._has_lost_words = False

    def configure(self, options: Options) -> None:
        self.recognizer.check_options(options)
        self.languages = LanguageChoice(self.recognizer, options)
        self.options, self.prompts = options, Prompts(self.recognizer, options)
        self._hurried_options = replace(
            options, temperature=options.temperatures[:1], beam_size=options.beam_size or BEAMS
        )

    def take_updates(self) -> Iterator[LiveUpdate]:
        while self._updates:
            yield self._updates.popleft()

    def tasks_left(self) -> float:
        return 1

    def next_task(self) -> tuple[Route, Any] | None:
        while not (self._tasks or self._open or self.done) and self._find_task():
            pass
        return (TRANSCRIPTION, self._tasks.popleft()) if self._tasks else None

    def accept(self, task: Any, result: Any) -> None:
        if self._backlog:
            return self._accept_window(self._backlog, task, result)
        assert self._open
        self._tasks += self._open.accept(result).retries
        if not self._open.tasks_out:
            record, self._open = self._open.record(), None
            self._end_pass(record)

    def close(self, error: Exception | None = None) -> None:
        self.feed.end()
        super().close(error)

    @property
    def _start(self) -> float:
        return self._first / FRAME_RATE

    @property
    def _end(self) -> float:
        return (self._first * HOP + len(self._samples)) / SAMPLE_RATE

    def _find_task(self) -> bool:
        """Take a step towards the next task, and return whether there was one to take."""
        if self._backlog:
            return self._cut_backlog(self._backlog)
        if self.feed.waiting >= SHORTEST_BACKLOG:
            self.feed.put_back(self._samples)
            self._backlog = Backlog(self.feed, self._first, self.recognizer.tokenize)
        elif self._read():
            self._begin_pass()
        else:
            return False
        return True

    def _cut_backlog(self, backlog: Backlog) -> bool:
        """Streams that keep up must not wait for whole batches, so beside them it goes window by window."""
        others = (job for job in self._scheduler.jobs if isinstance(job, LiveJob) and not job._backlog)
        if backlog.open and any(others):
            return False
        number = backlog.finished + len(backlog.open)
        if clip := backlog.next_clip():
            self._tasks.append(WindowTask(number, clip, self.options, self.languages, self.prompts.current()))
            self.updated()  # a source that had to wait has room again
        elif backlog.open:
            return False
        else:
            self._leave_backlog(backlog)
        return True

    def _accept_window(self, backlog: Backlog, task: WindowTask, result: WindowResult | None) -> None:
        result = backlog.open[task.number - backlog.finished].accept(result)
        self._tasks += result.retries
        self.languages.pending.pop(task.number, None)
        self.languages.evidence.update(result.record["languages"])
        for clip, record, words in backlog.take_finished():
            settled, self._passed = self._settled, max(self._passed, clip.valid_end)
            if record["segments"]:
                self._language = record["segments"][-1]["language"]
            words = self._make_final(words, backlog.undecided, min(clip.shared_from, clip.end))
            self._publish(record, words, settled, inf)

    def _make_final(self, words: list[Word], undecided: list[Word], next_start: float) -> list[Word]:
        """Return those of a backlog's words that are new, and keep what the next window needs of them."""
        words = finality.new_words(words, self._context, self._settled)
        settle_times(words, self._settled, inf)
        if words:
            self._settled, self._context_language = words[-1]["end"], self._language
        self._context = [word for word in self._context + words if word["start"] >= next_start]
        self._pending = finality.candidates([w for w in undecided if middle(w) > self._settled], [], 0)
        return words

    def _leave_backlog(self, backlog: Backlog) -> None:
        """Go back to passes. Of a stretch that they share with its last window, they get the second half."""
        assert backlog.rest is not None
        self._backlog, self._samples, self._first = None, np.zeros(0, np.float32), backlog.rest
        count = sum(middle(word) < self._passed for word in backlog.undecided)
        words = self._make_final(backlog.undecided[:count], backlog.undecided[count:], self._start)
        self._settled, self._passed = max(self._settled, self._start), max(self._passed, self._start)
        self._publish(empty_record(), words, self._settled, inf)

    def _read(self) -> bool:
        """Add the feed's sound to the window, and return whether there was enough."""
        ended = self.feed.ended  # read first: the source may add sound and end at any moment
        if self.feed.waiting < STEP * SAMPLE_RATE and not ended:
            return False
        self._samples = np.concatenate([self._samples, self.feed.take(WINDOW_SAMPLES - len(self._samples))])
        self._is_last = ended and not self.feed.waiting
        return True

    def _begin_pass(self) -> None:
        """Make a task of the window, unless its new sound is silence or can wait."""
        loudness = Loudness.of(self._samples)
        new = slice(max(frame_at(self._passed) - self._first - 1, 0), None)
        if not self._pending and not self._has_lost_words:
            if loudness.frames < SHORTEST_CLIP or loudness.still[new].all():
                return self._end_pass(empty_record())
            is_dull = (loudness.levels[:, new].max(axis=1) < loudness.range[0] + DULL_DB).all()
            step = DULL_STEP if is_dull else STEP if self._context else IDLE_STEP
            if self._end - self._passed < step and not self._is_last:
                return
        if not self._context and (lead := silent_lead(loudness)) and not loudness.still.all():
            self._drop_until(self._first + lead)
            loudness = loudness.part(lead, loudness.frames)
        self._open = OpenWindow(Clip(self._start, self._samples, loudness, self._settled, self._end))
        self._tasks.append(self._task(self._open.clip))

    def _task(self, clip: Clip) -> WindowTask:
        task = WindowTask(0, clip, self.options, self.languages, self.prompts.current())
        if self._end - self._passed >= BEHIND:
            return task
        # Given words of one language, the model would translate the next into it.
        known = self._context if self._language == self._context_language else []
        prefix = self.recognizer.tokenize("".join(word["word"] for word in known)) if known else []
        if len(prefix) > self.recognizer.prompt_room:  # as in alphabets that take three tokens a letter
            prefix = []
        return replace(task, options=self._hurried_options, prefix=prefix, is_hurried=True)

    def _end_pass(self, record: WindowRecord) -> None:
        end, settled, segments = self._end, self._settled, record["segments"]
        self._note_language(record)
        words = self._new_words(segments)
        found = finality.candidates(words, self._pending, self._passed)
        count = len(found) if self._is_last else self._final_count(found)
        self._pending, self._passed = found[count:], end
        if count:
            self._add_context(words[:count])
        self._move_window(has_hole=bool(record["warnings"]))
        self._publish(record, words[:count], settled, end if self._is_last else self._settled)
        if self._is_last:
            self.close(self.feed.error)

    def _publish(self, record: WindowRecord, final: list[Word], settled: float, until: float) -> None:
        """Make an update, with what the record says of the time from `settled` to `until`."""
        warnings = within(record["warnings"], settled, until)
        dropped = [span for span in record["dropped"] if settled <= span["start"] < until]
        partial = finality.partial_words(self._pending, follows_words=bool(self._context))
        self._origin, end = record["segments"][-1] if record["segments"] else self._origin, self._passed
        self._updates.append(
            LiveUpdate(final, partial, warnings, dropped, end, self.feed.lag(end), self._origin)
        )
        self.updated()

    def _new_words(self, segments: list[Segment]) -> list[Word]:
        words = sorted(spoken_words(segments), key=lambda word: word["start"])
        words = finality.new_words(words, self._context, self._settled)
        # A model can fail on one cut of the sound. If silence follows, no other pass would look again.
        self._has_lost_words = bool(self._pending) and not words
        if self._is_last and self._context and not segments:
            words = [candidate.word for candidate in self._pending]
        settle_times(words, self._settled, self._end)
        return words

    def _final_count(self, found: list[finality.Candidate]) -> int:
        """The first second of a language is often taken for another, so its words wait for more."""
        is_known = (
            len(self.languages.allowed) == 1
            or self._language == self._context_language
            or self.languages.evidence[self._language] >= KNOWN_LANGUAGE
        )
        return (finality.final_count if is_known else finality.overdue_count)(found, self._end)

    def _add_context(self, words: list[Word]) -> None:
        if self._context and self._language != self._context_language:
            self._context = []
            self._drop_until(frame_at(self._settled))
        self._context += words
        self._settled, self._context_language = words[-1]["end"], self._language

    def _note_language(self, record: WindowRecord) -> None:
        """Count the pass's evidence, but only for its new sound."""
        if record["segments"]:
            self._language = record["segments"][-1]["language"]
            share = min((self._end - self._passed) / (self._end - self._start), 1)
            self.languages.evidence.update({code: share * x for code, x in record["languages"].items()})

    def _move_window(self, has_hole: bool) -> None:
        """Let go of the sound that later passes can do without."""
        context = self._context
        following = self._pending[0].word["start"] if self._pending else self._end
        if has_hole and following - self._settled < LONGEST_HOLE and self._end - self._start < LONGEST_WINDOW:
            return  # more sound may yet bring its words
        if not context or following - context[-1]["end"] > LONG_PAUSE:
            start = max(self._settled, following - WORDLESS)
        elif self._settled - self._start > LONGEST_CONTEXT:
            start = context_start(context)
        else:
            return
        if self._end - start > LONGEST_WINDOW:  # one word that is held for so long would fill the window
            start = self._end - WORDLESS
        self._context = [word for word in context if word["end"] > start]
        self._drop_until(frame_at(start))

    def _drop_until(self, frame: int) -> None:
        if frame > self._first:
            self._samples, self._first = self._samples[(frame - self._first) * HOP :], frame
            self._settled = max(self._settled, self._start)


def within(notices: list[Notice], start: float, end: float) -> list[Notice]:
    """Return the parts of the notices that lie in a stretch."""
    parts: list[Notice] = [{**n, "start": max(n["start"], start), "end": min(n["end"], end)} for n in notices]
    return [part for part in parts if part["end"] - part["start"] >= SHORTEST_HOLE]


def context_start(words: list[Word]) -> float:
    """Return the best place to begin a shorter window: after a sentence or in a pause, and rather late."""
    end = words[-1]["end"]

    def merit(pair: tuple[Word, Word]) -> float:
        before, after = pair
        pause = min(after["start"] - before["end"], 0.4)
        return pause + 0.4 * ends_sentence(before["word"]) - 0.08 * (end - after["start"])

    pairs = [
        pair
        for pair in zip(words, words[1:], strict=False)
        if SHORTEST_CONTEXT <= end - pair[1]["start"] < LONGEST_CONTEXT
    ]
    if not pairs:
        return end
    before, after = max(pairs, key=merit)
    return max((before["end"] + after["start"]) / 2, after["start"] - MARGIN / FRAME_RATE)
