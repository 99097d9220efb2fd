"""A transcript as the paragraphs of a document, which begin at turns and pauses."""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from wordclock.formats.sentences import whole_sentences
from wordclock.formats.timestamps import clock_stamp
from wordclock.options import WriterOptions
from wordclock.smpte import Timecode
from wordclock.subtitles.pieces import milliseconds
from wordclock.subtitles.segment_text import transcript_text, written_language
from wordclock.text.hyphens import unbroken
from wordclock.text.sentence_ends import ends_sentence, may_be_abbreviation
from wordclock.text.spacing import one_line, space_between
from wordclock.transcript import Segment, Transcript, Word

# These four are editorial choices, not fitted values.
PARAGRAPH_PAUSE = 2.0  # seconds of silence that end a paragraph after a sentence
LONG_PAUSE = 5.0  # seconds of silence that end one anywhere
LONGEST_PARAGRAPH = 800  # characters, or about nine printed lines
SHORTEST_PART = 150  # characters on each side of a break that is made only for length
# The mark of a heading or a paragraph's time, in a script that was itself a document.
OLD_MARK = re.compile(r"#+|\[\d+:\d\d:\d\d\]")


class Paragraph(NamedTuple):
    stamp: str  # "[00:01:05]", or nothing
    label: str  # "Ann:" at the start of a turn, or nothing
    text: str
    language: str
    is_heading: bool


class Fragment(NamedTuple):
    """Text that no paragraph begins inside."""

    text: str  # with the space before it
    start: float
    end: float
    segment: Segment
    word: Word | None
    opens: bool  # whether its user chose to begin a paragraph here


def paragraphs(transcript: Transcript, options: WriterOptions) -> Iterator[Paragraph]:
    language_of = written_language(transcript)
    segments = whole_sentences(transcript["segments"])
    has_kept_lines = all(segment.get("one_cue") for segment in segments)
    speaker = None
    for fragments in _grouped([fragment for segment in segments for fragment in _fragments(segment)]):
        first = fragments[0]
        before, speaker = speaker, first.segment.get("speaker")
        is_named = speaker and speaker != before and options.speaker_labels is not False
        yield Paragraph(
            f"[{_stamp(first.start, options)}]" if options.timestamps else "",
            one_line(f"{speaker}:") if is_named else "",
            _text(fragments),
            language_of(first.segment),
            bool(first.segment.get("one_cue")) and not has_kept_lines,
        )


def _stamp(seconds: float, options: WriterOptions) -> str:
    """Return HH:MM:SS, as an editor's timecode display would show it if there is a start timecode."""
    ms, timecode, rate = options.start_ms + milliseconds(seconds), options.timecode, options.frame_rate
    if timecode and rate:
        ms = 1000 * Timecode.of_frame(round(ms * rate / 1000), rate, timecode.is_drop_frame).seconds
    return clock_stamp(ms)[:-4]


def paragraph_fragments(transcript: Transcript) -> Iterator[list[Fragment]]:
    """Yield each paragraph's fragments, with every word: also a script's labels, which a document omits."""
    segments = whole_sentences(transcript["segments"])
    return _grouped([fragment for segment in segments for fragment in _all_words(segment)])


def _all_words(segment: Segment) -> Iterable[Fragment]:
    return [
        Fragment(word["word"], word["start"], word["end"], segment, word, bool(word.get("paragraph")))
        for word in segment.get("words", ())
        if word["word"].strip()
    ] or _whole_text(segment)


def _fragments(segment: Segment) -> Iterator[Fragment]:
    """Yield a segment's words, or all of its text if they do not spell it."""
    words, opens = segment.get("words", []), False
    if "".join(word["word"] for word in words) != segment["text"]:
        yield from _whole_text(segment)
        return
    for word in words:
        role, text = word.get("role"), one_line(word["word"])
        opens = opens or bool(word.get("paragraph"))
        if text and role not in ("label", "repeat") and not (role and OLD_MARK.fullmatch(text)):
            yield Fragment(word["word"], word["start"], word["end"], segment, word, opens)
            opens = False


def _whole_text(segment: Segment) -> Iterator[Fragment]:
    if text := transcript_text(segment):
        opens = any(word.get("paragraph") for word in segment.get("words", ()))
        text = " " * segment["text"][0].isspace() + text
        yield Fragment(text, segment["start"], segment["end"], segment, None, opens)


def _text(fragments: list[Fragment]) -> str:
    parts = [fragments[0].text]
    for before, fragment in pairwise(fragments):
        if fragment.segment is not before.segment:
            parts.append(space_between(before.text, fragment.text))
        parts.append(fragment.text)
    return one_line(unbroken("".join(parts)))


def _grouped(fragments: list[Fragment]) -> Iterator[list[Fragment]]:
    """Yield each paragraph's fragments. Paragraphs that were chosen or written are kept, and get no more."""
    places = range(1, len(fragments))
    written = {place for place, fragment in enumerate(fragments) if fragment.opens} or {
        place for place in places if _opens_written_paragraph(fragments[place - 1], fragments[place])
    }
    starts = [
        place
        for place, (before, fragment) in enumerate(pairwise(fragments), 1)
        if place in written
        or _stands_apart(before, fragment)
        or (not written and _is_pause(before, fragment))
    ]
    for first, stop in pairwise([0, *starts, len(fragments)] if fragments else []):
        yield from [fragments[first:stop]] if written else _shortened(fragments[first:stop])


def _opens_written_paragraph(before: Fragment, fragment: Fragment) -> bool:
    if fragment.segment is before.segment or fragment.segment.get("cue"):
        return False
    text = fragment.segment["text"]
    return text.count("\n", 0, len(text) - len(text.lstrip())) > 1


def _stands_apart(before: Fragment, fragment: Fragment) -> bool:
    one, other = before.segment, fragment.segment
    return one is not other and bool(
        one.get("speaker") != other.get("speaker") or one.get("one_cue") or other.get("one_cue")
    )


def _is_pause(before: Fragment, fragment: Fragment) -> bool:
    pause = fragment.start - before.end
    if pause < PARAGRAPH_PAUSE or (before.word and before.word.get("role") == "label"):
        return False
    return pause >= LONG_PAUSE or _ends_thought(before, fragment)


def _ends_thought(before: Fragment, fragment: Fragment) -> bool:
    """Return whether a sentence ends here. Inside a segment, a short word with a dot may be "Mt."."""
    goes_on = fragment.segment is before.segment and may_be_abbreviation(before.text)
    return ends_sentence(before.text) and not goes_on and not fragment.text.lstrip()[0].islower()


def _shortened(fragments: list[Fragment]) -> Iterator[list[Fragment]]:
    """Cut a long stretch, each time at the best place within reach: the longest pause after a sentence."""
    edges = list(accumulate((len(fragment.text) for fragment in fragments), initial=0))

    def merit(place: int) -> tuple[bool, float, int]:
        before, fragment = fragments[place - 1 : place + 1]
        return _ends_thought(before, fragment), round(fragment.start - before.end, 2), place

    first, reachable = 0, list[int]()
    for place in range(1, len(fragments)):
        if min(edges[place] - edges[first], edges[-1] - edges[place]) >= SHORTEST_PART:
            reachable.append(place)
        if reachable and edges[place + 1] - edges[first] > LONGEST_PARAGRAPH:
            cut = max(reachable, key=merit)
            yield fragments[first:cut]
            first, reachable = cut, [each for each in reachable if edges[each] - edges[cut] >= SHORTEST_PART]
    yield fragments[first:]
