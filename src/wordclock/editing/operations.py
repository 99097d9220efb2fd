"""What the editor can do. Each returns a new revision, and counts words in their reading order."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, groupby
from math import isfinite
from typing import Any, Literal, NamedTuple

from wordclock.editing.draft import Token, retyped
from wordclock.editing.excerpt import Excerpt, refuse_new_faults
from wordclock.editing.revision import Revision, with_new_turns, with_starts
from wordclock.errors import InputError
from wordclock.formats.readers.whisper_json import as_transcript
from wordclock.speakers.names import renamed
from wordclock.text.spacing import one_line
from wordclock.text.word_diff import split_like
from wordclock.transcript import SHORTEST_WORD, Transcript, settle_phones
from wordclock.turns import joined_turns, turns_in, with_turns

# Tokens, their segments' languages, the recording's duration, and whether there are more words than before.
Retime = Callable[[list[Token], list[str], float, bool], object]


class Typed(NamedTuple):
    """A paragraph as its user wants it."""

    text: str
    speaker: str


def as_typed(revision: Revision) -> list[Typed]:
    return [Typed(each.text, one_line(each.speaker)) for each in revision.paragraphs if each.words]


def shared_ends(old: Sequence[Any], new: Sequence[Any]) -> tuple[int, int]:
    """Return how many items two lists have in common at their start, and then at their end."""
    most = min(len(old), len(new))
    head = next((place for place in range(most) if old[place] != new[place]), most)
    return head, next((size for size in range(most - head) if old[~size] != new[~size]), most - head)


def rewritten(revision: Revision, paragraphs: Sequence[Typed], retime: Retime | None = None) -> Revision:
    """Make the text read as these paragraphs. That is typing, splitting, joining and replacing alike."""
    old, new = as_typed(revision), [Typed(*map(one_line, each)) for each in paragraphs if one_line(each.text)]
    if old == new:
        return revision
    if not old:
        return _first_words(revision.transcript, new, retime)
    head, tail = shared_ends(old, new)
    if head + tail == len(old):  # new words need an old one to stand beside
        head, tail = (head - 1, tail) if head else (head, tail - 1)
    names = {one_line(each.speaker): each.speaker for each in revision.paragraphs}
    typed = [Typed(text, names.get(speaker, speaker)) for text, speaker in new[head : len(new) - tail]]
    edges = list(accumulate((len(each.words) for each in revision.paragraphs), initial=0))
    speakers = {each.speaker for each in typed}
    excerpt = Excerpt(revision.transcript, revision.words, edges[head], edges[len(old) - tail], speakers)
    count, language = len(excerpt.chosen), revision.paragraphs[head].language
    lines = [
        line for tokens, own in _by_turns(excerpt.chosen, typed) for line in _retyped(tokens, own, language)
    ]
    excerpt.chosen = [token for line in lines for token in line]
    _assume_spoken([*excerpt.before, *excerpt.chosen, *excerpt.after])
    kept = revision.starts[:head] + revision.starts[len(old) - tail :]
    transcript = _timed(excerpt, revision.transcript, retime, len(excerpt.chosen) > count)
    return with_starts(transcript, [*(line[0].word for line in lines), *map(excerpt.now, kept)])


def _by_turns(tokens: list[Token], typed: list[Typed]) -> Iterable[tuple[list[Token], list[Typed]]]:
    """Pair old and new turns if they are the same people's, so that no word is taken for another's."""
    old = [list(own) for _, own in groupby(tokens, lambda token: token.speaker or "")]
    new = [list(own) for _, own in groupby(typed, lambda paragraph: paragraph.speaker)]
    is_same = [own[0].speaker or "" for own in old] == [own[0].speaker for own in new]
    return zip(old, new, strict=True) if is_same else [(tokens, typed)]


def _retyped(old: list[Token], typed: list[Typed], language: str) -> list[list[Token]]:
    """Return the tokens of each paragraph that is typed over the old ones."""
    texts = split_like([token.text for token in old], "".join(f"\n{each.text}" for each in typed), language)
    # A line without letters, such as "...", would hang on the last word of the line before.
    texts = [part for text in texts for part in text.replace("\n", "\0\n").split("\0") if part.strip()]
    lines: list[list[Token]] = []
    for token, text in zip(retyped(old, range(len(old)), texts), texts, strict=True):
        if text.startswith("\n") or not lines:
            lines.append([])
        token.speaker = typed[len(lines) - 1].speaker or token.speaker
        lines[-1].append(token)
    return lines


def _assume_spoken(tokens: list[Token]) -> None:
    """Take a script's unspoken words as spoken, if a whole run of them has been retyped."""
    unspoken = (list(run) for is_said, run in groupby(tokens, _is_spoken) if not is_said)
    for run in unspoken:
        if all(token.is_retyped and "role" not in token.word for token in run):
            for token in run:
                del token.word["spoken"]
                token.is_added = True


def _is_spoken(token: Token) -> bool:
    return token.word.get("spoken", True)


def _timed(excerpt: Excerpt, transcript: Transcript, retime: Retime | None, has_grown: bool) -> Transcript:
    languages = [segment.get("language") or transcript["language"] for segment in excerpt.segments]
    duration = transcript["duration"]
    return excerpt.whole(lambda tokens: retime and retime(tokens, languages, duration, has_grown))


def _first_words(transcript: Transcript, paragraphs: list[Typed], retime: Retime | None) -> Revision:
    """Type into a transcript that has no words, by typing over a blank one that fills the recording."""
    whole = {"start": 0.0, "end": transcript["duration"]}
    blank = as_transcript(
        {"segments": [{**whole, "text": " \ufffc", "words": [{**whole, "word": " \ufffc"}]}]}
    )
    return rewritten(Revision({**transcript, "segments": blank["segments"]}), paragraphs, retime)


def _excerpt(revision: Revision, first: int, stop: int, speakers: Sequence[str] = ()) -> Excerpt:
    if not 0 <= first < stop <= len(revision.words):
        raise InputError("Choose some words first.")
    return Excerpt(revision.transcript, revision.words, first, stop, speakers)


def _with_same_paragraphs(revision: Revision, excerpt: Excerpt) -> Revision:
    return with_starts(excerpt.whole(), map(excerpt.now, revision.starts))


def struck(revision: Revision, first: int, stop: int) -> Revision:
    """Strike words out, or take that back if all of them are."""
    excerpt = _excerpt(revision, first, stop)
    words = [token.word for token in excerpt.chosen if _is_spoken(token)]
    is_undone = all(word.get("struck") for word in words)
    for word in words:
        word["struck"] = True
        if is_undone:
            del word["struck"]
    return _with_same_paragraphs(revision, excerpt)


def accepted(revision: Revision, first: int, stop: int) -> Revision:
    """Mark words as right, as if they had been typed."""
    excerpt = _excerpt(revision, first, stop)
    for token in excerpt.chosen:
        token.word.pop("score", None)
        token.word["probability"] = 1.0
    return _with_same_paragraphs(revision, excerpt)


def _name(given: str) -> str:
    if not (name := one_line(given)):
        raise InputError("A speaker needs a name.")
    return name


def reassigned(revision: Revision, first: int, stop: int, speaker: str) -> Revision:
    excerpt = _excerpt(revision, first, stop, [_name(speaker)])
    for token in excerpt.chosen:
        token.speaker = _name(speaker)
    return with_new_turns(revision, excerpt.whole(), list(map(excerpt.now, revision.starts)))


def with_name(revision: Revision, old: str, new: str) -> Revision:
    """Rename a speaker everywhere. With the name of another, the two become one."""
    names = {each.speaker: _name(new) for each in revision.paragraphs if one_line(each.speaker) == old}
    if "" in names:
        raise InputError("These words have no speaker to rename.")
    before, after = revision.transcript, renamed(revision.transcript, names)
    refuse_new_faults(before, after)
    if "turns" in after and any(each.speaker == _name(new) for each in revision.paragraphs):
        after = with_turns(after, joined_turns(turns_in(after)))
    pairs = zip(before["segments"], after["segments"], strict=True)
    now = {id(a): b for one, other in pairs for a, b in zip(one["words"], other["words"], strict=True)}
    return with_new_turns(revision, after, [now[id(word)] for word in revision.starts])


def with_edge(
    revision: Revision, place: int, side: Literal["start", "end"], time: float, alone: bool = False
) -> Revision:
    """Move a word's edge. It pushes the next word's, and unless `alone` it pulls one that it touches."""
    if not isfinite(time):
        raise ValueError(f"{time} is not a time")
    excerpt = _excerpt(revision, place, place + 1)
    (token,) = excerpt.chosen
    if not _is_spoken(token):
        raise InputError("This word is not spoken, so it has no times.")
    voice = [
        each
        for each in sorted([*excerpt.before, token, *excerpt.after], key=lambda each: each.word["start"])
        if each.speaker == token.speaker and _is_spoken(each)
    ]
    # With the sign, both sides read as an end does: `beyond` is the word that the edge faces.
    facing: Literal["start", "end"] = "start" if side == "end" else "end"
    sign = 1 if side == "end" else -1
    beyond = next(iter(voice[voice.index(token) :: sign][1:]), None)
    old, limit = token.word[side], revision.transcript["duration"] if side == "end" else 0.0
    least = min(sign * token.word[facing] + SHORTEST_WORD, sign * old)
    most = max(sign * beyond.word[side] - SHORTEST_WORD if beyond else limit, sign * old)
    time = round(sign * min(max(sign * time, least), most), 3) + 0.0
    if time == old:
        return revision
    if beyond and (sign * time > sign * beyond.word[facing] or (beyond.word[facing] == old and not alone)):
        beyond.word[facing], beyond.is_retyped = time, True
        settle_phones(beyond.word)
    token.word[side], token.is_retyped = time, True
    token.word.pop("phones", None)
    token.word.pop("score", None)
    return _with_same_paragraphs(revision, excerpt)


def without_warning(revision: Revision, place: int) -> Revision:
    """Drop a warning that has been dealt with. They count in the order in which they are shown."""
    shown = [notice for paragraph in revision.paragraphs for notice in paragraph.notices]
    kept = [notice for notice in revision.transcript["warnings"] if notice is not shown[place]]
    return Revision({**revision.transcript, "warnings": kept})
