"""A transcript as the paragraphs of the saved page and the editor, with its warnings in their places."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from html import escape
from itertools import accumulate, pairwise
from typing import NamedTuple

from wordclock.formats.paragraphs import Fragment, paragraph_fragments
from wordclock.formats.timestamps import seconds_stamp, vtt_stamp
from wordclock.subtitles.pieces import milliseconds
from wordclock.subtitles.segment_text import written_language
from wordclock.text.hyphens import unbroken
from wordclock.text.spacing import BLANKS, one_line, space_between
from wordclock.transcript import Notice, Span, Transcript, Word

DOUBTFUL = 0.5  # a word less probable than this is marked
COLOURS = 6  # for speakers' names, in the page's style sheet


class PageParagraph(NamedTuple):
    words: list[Word]  # a segment without word times is one, with no probability
    texts: list[str]  # each word as it is shown, with the space before it
    speaker: str
    colour: int
    language: str
    sounds: list[Span]  # that are not transcribed
    notices: list[Notice]

    @property
    def text(self) -> str:
        return "".join(self.texts)


def page_paragraphs(transcript: Transcript) -> list[PageParagraph]:
    """Return at least one paragraph. It has no words if the transcript has none."""
    language_of, colours, paragraphs = written_language(transcript), dict[str, int](), []
    for fragments in paragraph_fragments(transcript):
        segment = fragments[0].segment
        speaker = segment.get("speaker", "")
        colour = colours.setdefault(speaker, len(colours) % COLOURS)
        words = [fragment.word or _as_word(fragment) for fragment in fragments]
        paragraphs.append(
            PageParagraph(words, _shown(fragments), speaker, colour, language_of(segment), [], [])
        )
    paragraphs = paragraphs or [PageParagraph([], [], "", 0, transcript["language"], [], [])]
    # What lies between two paragraphs goes with the nearer one, and a warning always with the one before.
    gaps = [(before.words[-1]["end"], after.words[0]["start"]) for before, after in pairwise(paragraphs)]
    middles = list(accumulate((min((end + start) / 2, start) for end, start in gaps), max))
    starts = list(accumulate((start for _, start in gaps), max))
    for sound in sorted(transcript["untranscribed"], key=lambda sound: sound["start"]):
        paragraphs[bisect_right(middles, sound["start"])].sounds.append(sound)
    for notice in sorted(transcript["warnings"], key=lambda notice: notice["start"]):
        paragraphs[bisect_right(starts, notice["start"])].notices.append(notice)
    return paragraphs


def _as_word(fragment: Fragment) -> Word:
    return Word(word=fragment.text, start=fragment.start, end=fragment.end, probability=-1.0)


@lru_cache(maxsize=1 << 14)
def _parts(written: str) -> tuple[bool, str, bool]:
    """Return whether a word has a space before it, the word, and whether it has one after it."""
    text = BLANKS.sub(" ", unbroken(written))
    return text.startswith(" "), text.strip(" "), text.endswith(" ")


def _shown(fragments: list[Fragment]) -> list[str]:
    texts, before, is_spaced = list[str](), fragments[0], False
    for fragment in fragments:
        lead, text, trail = _parts(fragment.text)
        if fragment.segment is not before.segment and space_between(before.text, fragment.text):
            lead = True
        texts.append(f" {text}" if texts and (lead or is_spaced) else text)
        before, is_spaced = fragment, trail
    return texts


def _times(span: Span) -> str:
    start = milliseconds(span["start"])
    end = max(milliseconds(span["end"]), start + 1)
    return f'data-start="{seconds_stamp(start)}" data-end="{seconds_stamp(end)}"'


def _word(word: Word, shown: str) -> str:
    lead, text = " " * shown.startswith(" "), escape(shown.lstrip(" "))
    if not word.get("spoken", True):
        return f'{lead}<del title="in the script, but not spoken">{text}</del>'
    attributes, certainty = _times(word), word.get("score", word["probability"])
    if certainty >= 0:
        attributes += f' data-sure="{100 * certainty:.0f}"'
    if word.get("struck") or 0 <= certainty < DOUBTFUL:
        attributes += f' class="{"struck" if word.get("struck") else "doubtful"}"'
    return f"{lead}<span {attributes}>{text}</span>"


def _sounds_before(time: float, sounds: deque[Span]) -> Iterator[str]:
    while sounds and sounds[0]["start"] < time:
        yield f'<i class="untranscribed" {_times(sounds.popleft())} title="not transcribed"></i>'


def _warning(notice: Notice) -> str:
    message = escape(one_line(str(notice["message"] or notice["kind"])))
    clocks = " to ".join(dict.fromkeys(_clock(time) for time in (notice["start"], notice["end"])))
    return f'<aside class="warning" lang="en" {_times(notice)} data-clock="{clocks}">{message}</aside>'


def _clock(seconds: float) -> str:
    return vtt_stamp(milliseconds(seconds))[:-4]


def article(paragraph: PageParagraph) -> str:
    """Return a paragraph as HTML. The text of its `p` is exactly the paragraph's."""
    words, sounds, parts = paragraph.words, deque(paragraph.sounds), list[str]()
    for word, shown in zip(words, paragraph.texts, strict=True):
        parts += *_sounds_before(word["start"], sounds), _word(word, shown)
    parts += _sounds_before(float("inf"), sounds)
    span = Span(start=words[0]["start"], end=words[-1]["end"]) if words else Span(start=0, end=0)
    name = f"<b>{escape(one_line(paragraph.speaker))}</b>" if paragraph.speaker else ""
    return (
        f'<article {_times(span)} data-colour="{paragraph.colour}" lang="{escape(paragraph.language)}">'
        f'<time>{_clock(span["start"])}{name}</time><p dir="auto">{"".join(parts)}</p>'
        f"{''.join(map(_warning, paragraph.notices))}</article>"
    )
