"""One page that plays the recording and follows it word by word. It asks for nothing but the recording."""

import os
from base64 import b64encode
from collections import deque
from collections.abc import Iterator
from hashlib import sha256
from html import escape
from pathlib import Path
from urllib.parse import quote

from wordclock.formats.render_input import RenderInput
from wordclock.formats.stamps import seconds_stamp, vtt_stamp
from wordclock.subtitles.pieces import milliseconds, written_language
from wordclock.subtitles.text import BLANKS, one_line
from wordclock.transcript import Notice, Segment, Span, Word

ASSETS = Path(__file__).with_name("page")
DOUBTFUL = 0.5  # a word less probable than this is marked
SECTION = 20  # paragraphs that the browser lays out together


def _safe(text: str) -> str:
    return escape(one_line(text))


def _times(span: Span) -> str:
    start = milliseconds(span["start"])
    end = max(milliseconds(span["end"]), start + 1)
    return f'data-start="{seconds_stamp(start)}" data-end="{seconds_stamp(end)}"'


def _certainty(word: Word) -> float:
    return word.get("score", word["probability"])


def _is_doubtful(word: Word) -> bool:
    return word.get("spoken", True) and _certainty(word) < DOUBTFUL


def _word(word: Word) -> str:
    written = BLANKS.sub(" ", word["word"])
    lead, trail, text = " " * written.startswith(" "), " " * written.endswith(" "), escape(written.strip(" "))
    if not word.get("spoken", True):
        return f'{lead}<del title="in the script, but not spoken">{text}</del>{trail}'
    attributes = f'{_times(word)} data-sure="{100 * _certainty(word):.0f}"'
    mark = ' class="doubtful"' if _is_doubtful(word) else ""
    return f"{lead}<span {attributes}{mark}>{text}</span>{trail}"


def _sounds_before(time: float, sounds: deque[Span]) -> Iterator[str]:
    while sounds and sounds[0]["start"] < time:
        yield f' <i class="untranscribed" {_times(sounds.popleft())} title="not transcribed"></i>'


def _article(span: Span, label: str, content: str, attributes: str = "") -> str:
    clock = vtt_stamp(milliseconds(span["start"]))[:-4]
    name = f"<b>{_safe(label)}</b>" if label else ""
    inside = f'<time>{clock}{name}</time><p dir="auto">{content}</p>'
    return f"<article {_times(span)}{attributes}>{inside}</article>\n"


def _segment(segment: Segment, language: str, sounds: deque[Span], until: float) -> str:
    parts: list[str] = []
    for word in segment.get("words") or ():
        parts += *_sounds_before(word["start"], sounds), _word(word)
    parts = parts or [f"<span {_times(segment)}>{_safe(segment['text'])}</span>"]
    parts += _sounds_before(until, sounds)
    return _article(segment, segment.get("speaker", ""), "".join(parts), f' lang="{_safe(language)}"')


def _warning(notice: Notice) -> str:
    return _article(notice, "", _safe(str(notice["message"] or notice["kind"])), ' class="warning" lang="en"')


def _paragraphs(request: RenderInput) -> list[str]:
    transcript = request.transcript
    segments, language_of = transcript["segments"], written_language(transcript)
    sounds = deque(sorted(transcript["untranscribed"], key=lambda sound: sound["start"]))
    notices = deque(sorted(transcript["warnings"], key=lambda notice: notice["start"]))
    paragraphs = []
    for number, segment in enumerate(segments, 1):
        while notices and notices[0]["start"] <= segment["start"]:
            paragraphs.append(_warning(notices.popleft()))
        # A sound between two segments goes with the nearer one.
        until = (segment["end"] + segments[number]["start"]) / 2 if number < len(segments) else float("inf")
        paragraphs.append(_segment(segment, language_of(segment), sounds, until))
    if sounds:
        paragraphs.append(_article(sounds[0], "", "".join(_sounds_before(float("inf"), sounds))))
    return paragraphs + [_warning(notice) for notice in notices]


def _source(media: Path | None, output: Path | None) -> str:
    """The way from the page to the recording, so that the two can move together."""
    if media is None:
        return ""
    try:
        way = (
            os.path.relpath(media.parent.resolve() / media.name, output.parent.resolve())
            if output
            else media.name
        )
    except ValueError:  # on Windows, another drive
        return f' src="{media.resolve().as_uri()}"'
    return f' src="{quote(os.fsencode(Path(way).as_posix()))}"'


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def render(request: RenderInput) -> str:
    page, style, script = ((ASSETS / f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js"))
    paragraphs, source = _paragraphs(request), request.media or request.output
    sections = ("".join(paragraphs[first : first + SECTION]) for first in range(0, len(paragraphs), SECTION))
    words = (word for segment in request.transcript["segments"] for word in segment.get("words") or ())
    return page.format(
        title=_safe(source.stem if source else "Transcript"),
        source=_source(request.media, request.output),
        doubts=_counted(sum(map(_is_doubtful, words)), "doubtful word"),
        warnings=_counted(len(request.transcript["warnings"]), "warning"),
        paragraphs="".join(f"<section>\n{section}</section>\n" for section in sections)
        or "<p>No speech.</p>\n",
        style=style,
        style_hash=b64encode(sha256(style.encode()).digest()).decode(),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
