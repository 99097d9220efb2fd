"""Praat's TextGrid, in the long text form: for each speaker, a tier of words and any phones."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from wordclock.formats.render_input import RenderInput
from wordclock.formats.timestamps import seconds_stamp
from wordclock.subtitles.cue import joined
from wordclock.subtitles.pieces import Piece, milliseconds, speaker_pieces
from wordclock.text.spacing import one_line
from wordclock.transcript import Phone, Transcript, spoken_words

Interval = tuple[int, int, str]


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _labelled(pieces: list[Piece]) -> Iterator[Interval]:
    """Yield an interval for each word, or for each segment whose words have no times of their own."""
    groups: list[list[Piece]] = []
    for piece in pieces:
        if piece.probability is None and piece.place > 0:
            groups[-1].append(piece)
        else:
            groups.append([piece])
    return ((group[0].start, group[-1].end, joined(group).strip()) for group in groups)


def _phones_by_word(transcript: Transcript) -> dict[tuple[str | None, int], list[Phone]]:
    """Return each word's phones by its speaker and its start."""
    return {
        (word.get("speaker", segment.get("speaker")), milliseconds(word["start"])): word["phones"]
        for segment in transcript["segments"]
        for word in spoken_words([segment])
        if word.get("phones")
    }


def _phone_intervals(piece: Piece, phones: list[Phone]) -> Iterator[Interval]:
    """Yield a word's phones, with the very edges that the word has in its own tier."""
    inner = (min(max(milliseconds(phone["start"]), piece.start), piece.end) for phone in phones[1:])
    for phone, (start, end) in zip(phones, pairwise([piece.start, *sorted(inner), piece.end]), strict=False):
        if start < end:
            yield start, end, one_line(phone["phone"])


def _tiled(labelled: Iterable[Interval], duration: int) -> Iterator[Interval]:
    now = 0
    for start, end, text in labelled:
        if start > now:
            yield now, start, ""
        yield start, end, text
        now = end
    if duration > now:
        yield now, duration, ""


def _tier(number: int, name: str, labelled: Iterable[Interval], duration: int) -> Iterator[str]:
    intervals = list(_tiled(labelled, duration))
    yield f'    item [{number}]:\n        class = "IntervalTier"\n        name = {_quoted(name)}\n'
    yield f"        xmin = 0\n        xmax = {seconds_stamp(duration)}\n"
    yield f"        intervals: size = {len(intervals)}\n"
    for index, (start, end, text) in enumerate(intervals, 1):
        yield f"        intervals [{index}]:\n            xmin = {seconds_stamp(start)}\n"
        yield f"            xmax = {seconds_stamp(end)}\n            text = {_quoted(text)}\n"


def _tiers(
    speakers: dict[str | None, list[Piece]], transcript: Transcript
) -> Iterator[tuple[str, Iterable[Interval]]]:
    """Yield each tier's name and intervals. With phones, the names are the Montreal Forced Aligner's."""
    phones = _phones_by_word(transcript)
    for speaker, pieces in speakers.items():
        unit = "segments" if pieces and all(piece.probability is None for piece in pieces) else "words"
        if not phones:
            yield one_line(speaker or unit), _labelled(pieces)
            continue
        prefix = f"{one_line(speaker)} - " if speaker else ""
        yield prefix + unit, _labelled(pieces)
        own = (_phone_intervals(piece, phones.get((speaker, piece.start), [])) for piece in pieces)
        yield prefix + "phones", [interval for word in own for interval in word]


def render(request: RenderInput) -> str:
    speakers = speaker_pieces(request.transcript) or {None: []}
    duration = max(
        1, milliseconds(request.transcript["duration"]), *(said[-1].end for said in speakers.values() if said)
    )
    tiers = list(_tiers(speakers, request.transcript))
    parts = [
        'File type = "ooTextFile"\nObject class = "TextGrid"\n\n',
        f"xmin = 0\nxmax = {seconds_stamp(duration)}\ntiers? <exists>\nsize = {len(tiers)}\nitem []:\n",
    ]
    for number, (name, labelled) in enumerate(tiers, 1):
        parts += _tier(number, name, labelled, duration)
    return "".join(parts)
