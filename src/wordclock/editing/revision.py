"""A transcript as the editor shows it. Its paragraphs stay where they are, unless its user moves them."""

from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

from wordclock.errors import InputError
from wordclock.formats.page_paragraphs import PageParagraph, page_paragraphs
from wordclock.text.sentence_ends import ends_sentence
from wordclock.transcript import Segment, Transcript, Word


class Revision:
    """Revisions share the segments and words that they have in common, so none may be changed in place."""

    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript

    @cached_property
    def paragraphs(self) -> list[PageParagraph]:
        return page_paragraphs(self.transcript)

    @cached_property
    def words(self) -> list[Word]:
        """All of them, in reading order."""
        return [word for paragraph in self.paragraphs for word in paragraph.words]

    @property
    def starts(self) -> list[Word]:
        return [paragraph.words[0] for paragraph in self.paragraphs if paragraph.words]

    def finished(self) -> Transcript:
        """Return the transcript with its whole text and its segments' numbers, which edits leave stale."""
        segments: list[Segment] = [
            {**segment, "id": number} for number, segment in enumerate(self.transcript["segments"])
        ]
        return {**self.transcript, "text": "".join(each["text"] for each in segments), "segments": segments}


def editable(transcript: Transcript) -> Transcript:
    """Return the transcript with only the words that can be shown, or refuse one without word times."""
    segments: list[Segment] = []
    for segment in transcript["segments"]:
        if words := [word for word in segment.get("words", ()) if word["word"].strip()]:
            segments.append({**segment, "words": words})
        elif segment["text"].strip():
            raise InputError("it has no word times; wordclock align RECORDING FILE adds them")
    return {**transcript, "segments": segments}


def with_starts(transcript: Transcript, starts: Iterable[Word]) -> Revision:
    """Return a revision whose paragraphs begin at these words. They are marked only once that is needed."""
    wanted, segments = set(map(id, starts)), transcript["segments"]
    if not any("paragraph" in word for segment in segments for word in segment["words"]):
        revision = Revision(transcript)
        if wanted == set(map(id, revision.starts)):
            return revision
    return Revision({**transcript, "segments": [_marked(segment, wanted) for segment in segments]})


def _marked(segment: Segment, starts: set[int]) -> Segment:
    if all(("paragraph" in word) == (id(word) in starts) for word in segment["words"]):
        return segment
    words = [word.copy() for word in segment["words"]]
    for word, old in zip(words, segment["words"], strict=True):
        word.pop("paragraph", None)
        if id(old) in starts:
            word["paragraph"] = True
    return {**segment, "words": words}


def with_new_turns(old: Revision, transcript: Transcript, starts: list[Word]) -> Revision:
    """Keep the old paragraphs, which now begin at `starts`, but for those that only a turn had broken off."""
    speakers = [paragraph.speaker for paragraph in old.paragraphs]
    kept = {id(word): word for word in starts}
    were_turns = {id(word) for word, (a, b) in zip(starts[1:], pairwise(speakers), strict=True) if a != b}
    for before, segment in pairwise(transcript["segments"]):
        first, goes_on = segment["words"][0], not ends_sentence(before["text"])
        if goes_on and id(first) in were_turns and before.get("speaker") == segment.get("speaker"):
            del kept[id(first)]
    return with_starts(transcript, kept.values())
