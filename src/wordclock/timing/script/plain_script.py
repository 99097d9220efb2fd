"""A script without times: its speakers, sentences and headings, and the transcript that it becomes."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from wordclock.formats.given import GivenScript
from wordclock.options import Options
from wordclock.text.asides import find_asides
from wordclock.text.headings import find_headings, wrapped_line_ends
from wordclock.text.notes import blanked
from wordclock.text.sentence_ends import surely_ends_sentence
from wordclock.timing.script.placing import Placement
from wordclock.timing.script.result import quoted, timed_words, transcript_of
from wordclock.timing.script.wording import Break
from wordclock.timing.script.written import WrittenText
from wordclock.transcript import Encode, Notice, Transcript, Word

LONG_SEGMENT = 20.0  # seconds after which a text without sentence ends is parted at a pause
FEWEST_REPORTED = 4  # words of speech in a row that the script lacks


class PlainScript:
    def __init__(self, given: GivenScript, options: Options) -> None:
        text, self.given = given.source, given
        asides = find_asides(text)
        line_ends = [match.start() for match in re.finditer("\n", text)] if given.keep_lines else []
        self.text = written = WrittenText(text, asides, options, [*line_ends, *given.turns])
        self.script = written.script
        # A label keeps a line from being a heading, and notes have no say in that.
        bare = blanked(text, [(aside.start, aside.stop) for aside in asides if aside.role == "note"])
        self.wraps = set() if given.keep_lines else wrapped_line_ends(text)
        headings = [] if given.keep_lines or given.turns else find_headings(bare, self.wraps)
        spans = [range(written.word_at(start), written.word_at(stop - 1) + 1) for start, stop in headings]
        spans = [span for span in spans if not any(map(self._is_label, span))]
        self.headings = {index for span in spans for index in span}
        self.turns = {written.word_at(offset): speaker for offset, speaker in given.turns.items()}
        self.edges = {*self.turns, *(edge for span in spans for edge in (span.start, span.stop))}
        for place, (before, index) in enumerate(pairwise(written.sayable), 1):
            self.script.breaks[place] = self._break(before, index, self.script.words[place - 1])

    def transcript(self, placement: Placement, recognized: Transcript, encode: Encode) -> Transcript:
        words = timed_words(self.text, self.text.found(placement), recognized)
        self._name_speakers(words)
        parts = [range(*edges) for edges in pairwise([0, *self._segment_starts(words), len(words)])]
        notices = list(_unspoken_notices([words[index] for index in self.text.sayable]))
        for run in placement.unscripted():
            if len(run) >= FEWEST_REPORTED:
                text = quoted([word["word"] for word in run])
                notices.append(
                    _notice("unscripted", run, f"speech that the script lacks has no words: {text}")
                )
        spans = [_span(words[part.start : part.stop]) for part in parts]
        result = transcript_of(spans, notices, placement, recognized, encode)
        for segment, part in zip(result["segments"], parts, strict=True):
            if self.given.keep_lines or not self.headings.isdisjoint(part):
                segment["one_cue"] = True
        return result

    def _is_label(self, index: int) -> bool:
        return (aside := self.text.asides[index]) is not None and aside.role == "label"

    def _line_ends(self, index: int) -> int:
        """Count the line ends before a word, but for one that only wraps a paragraph."""
        word, offset = self.text.words[index], self.text.offsets[index]
        count = word.count("\n", 0, len(word) - len(word.lstrip()))
        return (
            0
            if count == 1 and offset + word.index("\n") in self.wraps and not self._is_label(index)
            else count
        )

    def _break(self, before: int, index: int, spoken: str) -> Break:
        """Return what lies between two sayable words, whatever asides stand between them."""
        between, words = range(before + 1, index + 1), self.text.words
        line_ends = max(map(self._line_ends, between))
        ends = surely_ends_sentence(spoken) or (len(between) > 1 and surely_ends_sentence(words[index - 1]))
        if any(each in self.edges or self._is_label(each) for each in between) or (
            self.given.keep_lines and line_ends
        ):
            return Break.PARAGRAPH if line_ends > 1 else Break.LINE
        if len(between) > 1 and self.wraps and not ends and words[index].lstrip()[:1].islower():
            return Break.NONE  # such as a page number in the middle of a sentence
        if line_ends:
            return Break.PARAGRAPH if line_ends > 1 else Break.LINE
        return Break.SENTENCE if ends else Break.NONE

    def _name_speakers(self, words: list[Word]) -> None:
        """A label names the speaker up to the next one, unless it was read out."""
        speaker = None
        for index, (word, aside) in enumerate(zip(words, self.text.asides, strict=True)):
            speaker = self.turns.get(index, speaker)
            if aside and word.get("role") == "label" and not self.turns.get(index):
                if aside.speaker != speaker:
                    for earlier in words[self._line_start(index) : index]:  # such as a time before the name
                        earlier["speaker"] = aside.speaker or ""
                speaker = aside.speaker
            if speaker:
                word["speaker"] = speaker

    def _line_start(self, index: int) -> int:
        while index and self.text.asides[index - 1] and not self._line_ends(index):
            index -= 1
        return index

    def _segment_starts(self, words: list[Word]) -> list[int]:
        """Return the first word of each later segment: a sentence or a line, with the asides on its line."""
        lines = [index for index in range(1, len(words)) if self._line_ends(index) or index in self.turns]
        if self.given.keep_lines:
            return lines
        starts, line_starts = set(self.edges), set(lines)
        sayable = self.text.sayable
        for place, (before, index) in enumerate(pairwise([-1, *sayable, len(words)])):
            if self.script.breaks[place]:
                between = range(before + 1, min(index + 1, len(words)))
                label = next(filter(self._is_label, between), index)
                own = [each for each in between if each in line_starts and each <= label]
                starts.update(own or [index] * (before >= 0))
        starts.update(_cuts_by_sound(words, sayable, starts))
        return sorted(starts - {0, len(words)})


def _cuts_by_sound(words: list[Word], sayable: list[int], starts: set[int]) -> Iterator[int]:
    """Cut a long segment at a pause, and part the unspoken words that open a segment from the rest."""
    in_script = set(sayable)
    first: Word | None = None  # of the segment's spoken words
    has_unspoken, end = False, 0.0
    for index, word in enumerate(words):
        if index in starts:
            first, has_unspoken = None, False
        if "spoken" in word:
            has_unspoken |= index in in_script
            continue
        length, pause = (word["start"] - first["start"], word["start"] - end) if first else (0, 0)
        is_due = length > LONG_SEGMENT * 1.5 or (length > LONG_SEGMENT / 2 and pause > 0.3) or pause > 3
        if is_due or (has_unspoken and not first):
            yield index
        first, end = word if is_due or not first else first, word["end"]


def _span(words: list[Word]) -> tuple[float, float, list[Word]]:
    return next((word for word in words if "spoken" not in word), words[0])["start"], words[-1]["end"], words


def _unspoken_notices(words: list[Word]) -> Iterator[Notice]:
    for is_unspoken, group in groupby(words, lambda word: "spoken" in word):
        if is_unspoken:
            run = list(group)
            count = "a word of the script is" if len(run) == 1 else f"{len(run)} words of the script are"
            text = quoted([word["word"] for word in run])
            yield _notice("unspoken", run, f"{count} not spoken: {text}")


def _notice(kind: str, words: list[Word], message: str) -> Notice:
    return Notice(kind=kind, start=words[0]["start"], end=words[-1]["end"], message=message)
