"""Put the script's words into freshly decoded windows, while their encoder output is still at hand."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from wordclock.asr.base import Encoded, Recognizer
from wordclock.asr.passage import Line, Passage
from wordclock.timing.script.edits import Edit, Verdict, edits
from wordclock.timing.script.matching import Script
from wordclock.timing.script.scoring import Score, is_said, untimed, word_scores
from wordclock.timing.script.trust import trusted
from wordclock.timing.script.wording import Wording, echoes
from wordclock.transcript import Encode, Word

MOST_DOUBTFUL = 24  # words in a row that are put to the model here; a longer run would not fit the window


def is_settled_in_window(script: Wording, recognized: Wording, edit: Edit, window: range) -> bool:
    """Return whether the window that holds these recognized words can tell if the edit's words were said."""
    is_inside = window.start < edit.recognized.start and edit.recognized.stop < window.stop
    if edit.verdict is not Verdict.DOUBTFUL or not is_inside or len(edit.script) > MOST_DOUBTFUL:
        return False
    before = recognized.words[window.start : edit.recognized.start]
    after = recognized.words[edit.recognized.stop : window.stop]
    sentences = (script.words[each.start : each.stop] for each in script.sentences(edit.script))
    return not any(echoes(words, before, after) for words in sentences)


@dataclass
class DraftRun:
    line: int
    recognized: list[Word]
    given: list[Word] | None  # the script's words, for as long as they stand in for the recognized ones
    doubtful: bool


class Correction:
    """A window's text. Speech that the script lacks stays in, or the aligner would stretch words over it."""

    def __init__(self, script: Script, passage: Passage) -> None:
        self.passage, self.lines, self.pieces = passage, passage.lines, []
        words = passage.words
        owners = [number for number, line in enumerate(passage.lines) for _ in line.words]
        recognized = Wording([word["word"] for word in words])
        for edit in edits(script, recognized, trusted(script, recognized, script.compare_window(recognized))):
            doubtful = is_settled_in_window(script, recognized, edit, range(len(words)))
            regrouped = edit.verdict is Verdict.AGREED and (len(edit.script), len(edit.recognized)) != (1, 1)
            if doubtful or regrouped or edit.verdict is Verdict.MISRECOGNIZED:
                follows = not edit.recognized and not script.breaks[edit.script.start]
                given = [untimed(script.as_recognized(index)) for index in edit.script]
                own = words[edit.recognized.start : edit.recognized.stop]
                self.pieces.append(DraftRun(owners[edit.recognized.start - follows], own, given, doubtful))
            else:
                self.pieces += [
                    DraftRun(owners[index], [words[index]], None, False) for index in edit.recognized
                ]

    @property
    def is_changed(self) -> bool:
        return any(piece.given for piece in self.pieces)

    def write(self, tokenize: Encode) -> None:
        """Put the present words into the passage."""
        self.passage.lines = lines = []
        for number, pieces in groupby(self.pieces, lambda piece: piece.line):
            if words := [word for piece in pieces for word in piece.given or piece.recognized]:
                lines.append(Line.of(words, self.lines[number].start, self.lines[number].end, tokenize))

    def review(self, scores: list[Score]) -> bool:
        """Give the script's words their probabilities, and take out those not said. True if all were."""
        first, all_said = 0, True
        for piece in self.pieces:
            own = scores[first : first + len(piece.given or piece.recognized)]
            first += len(own)
            for word, score in zip(piece.given or (), own, strict=False):
                word["probability"] = score.probability
            if piece.doubtful and not is_said(own):
                piece.given, all_said = None, False
            piece.doubtful = False
        return all_said


def correct(
    recognizer: Recognizer, batch: Encoded, work: Sequence[tuple[Script | None, Passage]]
) -> list[Passage]:
    """Return each passage with its script's words. One that matches as it is costs nothing more."""
    passages = [replace(passage) for _, passage in work]
    drafts = [
        Correction(script, passage)
        for (script, _), passage in zip(work, passages, strict=True)
        if script and passage.words
    ]
    drafts = [draft for draft in drafts if draft.is_changed]
    while drafts:
        for draft in drafts:
            draft.write(recognizer.tokenize)
        drafts = [draft for draft in drafts if draft.is_changed]
        scores = word_scores(recognizer, batch, [draft.passage for draft in drafts])
        # Words that were not said skew the probabilities of those after them.
        drafts = [draft for draft, own in zip(drafts, scores, strict=True) if not draft.review(own)]
    return passages
