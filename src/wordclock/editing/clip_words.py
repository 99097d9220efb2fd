"""A transcript as runs of words that a clip may span: one speaker, and nothing heard that the text lacks."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise

from wordclock.text.sentence_ends import surely_ends_sentence
from wordclock.transcript import Segment, Transcript, Word

LONGEST_INSIDE = 1.0  # seconds of sound without text; a longer one parts two clips instead of spoiling one
LONGEST_PAUSE = 3.0  # seconds of silence inside a clip
UNREAD_WORDS = 4  # in a row; then the reader skipped them, and the aligner did not just miss them
SHORTEST_OVERLAP = 0.1  # seconds of another's turn; the edges of turns are no more exact
UNHEARD = ("damage", "gap", "clock", "truncated", "hole")  # warnings of speech that may be missing

Interval = tuple[float, float]


@dataclass
class ClipWord:
    word: Word
    text: str  # with any of a script's words beside it that nobody was heard to say
    speaker: str
    language: str
    ends_heading: bool = False
    has_unspoken: bool = False
    room_before: float = 0.0  # seconds without any other sound, known or not
    room_after: float = 0.0

    @property
    def ends_sentence(self) -> bool:
        return self.ends_heading or surely_ends_sentence(self.text)

    @property
    def start(self) -> float:
        return self.word["start"]

    @property
    def end(self) -> float:
        return self.word["end"]


class Intervals:
    """Finds those of many stretches that touch a given one."""

    def __init__(self, intervals: Iterable[Interval]) -> None:
        self._intervals = sorted(intervals)
        self._starts = [start for start, _ in self._intervals]
        self._reach = list(accumulate((end for _, end in self._intervals), max))

    def within(self, start: float, end: float) -> list[Interval]:
        first, stop = bisect_right(self._reach, start), bisect_left(self._starts, end)
        return [interval for interval in self._intervals[first:stop] if interval[1] > start]


def clip_runs(transcript: Transcript) -> Iterator[list[ClipWord]]:
    """Yield the runs in order. A word that is struck out, or that somebody talks over, is in none."""
    words = [word for segment in transcript["segments"] for word in _words(segment, transcript["language"])]
    words.sort(key=lambda word: word.start)
    unheard = [(each["start"], each["end"]) for each in transcript["warnings"] if each["kind"] in UNHEARD]
    sounds = [(each["start"], each["end"]) for each in transcript["untranscribed"]]
    long_sounds = [(start, end) for start, end in sounds if end - start > LONGEST_INSIDE]
    barriers, others = Intervals(unheard + long_sounds), _voices_of_others(transcript, words)
    _measure_room(words, Intervals(unheard + sounds), others, transcript["duration"])

    def is_free(speaker: str, start: float, end: float) -> bool:
        shared = (min(b, end) - max(a, start) for a, b in others[speaker].within(start, end))
        return not barriers.within(start, end) and sum(shared) < SHORTEST_OVERLAP

    run: list[ClipWord] = []
    for word in words:
        is_usable = not word.word.get("struck") and is_free(word.speaker, word.start, word.end)
        if run and not (
            is_usable
            and (word.speaker, word.language) == (run[-1].speaker, run[-1].language)
            and word.start - run[-1].end <= LONGEST_PAUSE
            and is_free(word.speaker, run[-1].end, word.start)
        ):
            yield run
            run = []
        run += [word] * is_usable
    yield from filter(None, [run])


def _words(segment: Segment, language: str) -> list[ClipWord]:
    """Return the spoken words. A few unspoken ones stay in the text of a neighbour, and mark it."""
    said = [word for word in segment.get("words", ()) if "role" not in word]
    words: list[ClipWord] = []
    opening = ""
    for is_spoken, group in groupby(said, lambda word: word.get("spoken", True)):
        run = list(group)
        if is_spoken:
            for word in run:
                speaker = word.get("speaker", segment.get("speaker", ""))
                words.append(
                    ClipWord(word, opening + word["word"], speaker, segment.get("language", language))
                )
                words[-1].has_unspoken, opening = any(map(str.isalnum, opening)), ""
        elif len(run) < UNREAD_WORDS and words:
            words[-1].text += (text := "".join(word["word"] for word in run))
            words[-1].has_unspoken = any(map(str.isalnum, text))
        elif len(run) < UNREAD_WORDS:
            opening = "".join(word["word"] for word in run)
    if words and segment.get("one_cue"):
        words[-1].ends_heading = True
    return words


def _voices_of_others(transcript: Transcript, words: list[ClipWord]) -> dict[str, Intervals]:
    """Return, for each speaker, when anybody else is heard."""
    heard = defaultdict(list)
    for word in words:
        heard[word.speaker].append((word.start, word.end))
    for turn in transcript.get("turns", ()):
        heard[turn["speaker"]].append((turn["start"], turn["end"]))
    return {
        speaker: Intervals(span for other, spans in heard.items() if other != speaker for span in spans)
        for speaker in heard
    }


def _measure_room(
    words: list[ClipWord], sounds: Intervals, others: dict[str, Intervals], duration: float
) -> None:
    for word in words:
        word.room_before, word.room_after = 2 * word.start, 2 * (duration - word.end)  # a clip takes half
    for before, word in pairwise(words):
        before.room_after = word.room_before = max(word.start - before.end, 0)
    for word in words:
        for each in sounds, others[word.speaker]:
            for _, end in each.within(word.start - min(word.room_before, LONGEST_PAUSE), word.start):
                word.room_before = min(word.room_before, max(word.start - end, 0))
            for start, _ in each.within(word.end, word.end + min(word.room_after, LONGEST_PAUSE)):
                word.room_after = min(word.room_after, max(start - word.end, 0))
