"""Times for words that were added to a transcript, found without the recording."""

from collections.abc import Sequence
from itertools import groupby

from wordclock.editing.draft import LEAST_ROOM, Token
from wordclock.text.rewording import shared_out
from wordclock.transcript import SHORTEST_WORD, Span, Word, settle_times

CHARACTER_TIME = 0.065  # seconds at 160 words a minute, the usual pace of speech
SLOWEST = 3  # times the usual length, to which words are stretched to fill a sound that had no text


def time_new_words(tokens: list[Token], sounds: Sequence[Span], duration: float) -> list[Token]:
    """Time the added words in place, and return the old words that had to give up some of their time.

    `tokens` are in the order of their segments, and `sounds` are the stretches of voice without words.
    """
    said = [token for token in tokens if token.word.get("spoken", True)]
    places = {token: place for place, token in enumerate(said)}
    voices: dict[str | None, list[Token]] = {}
    for token in said:
        voices.setdefault(token.speaker, []).append(token)
    shortened = []
    for own in voices.values():
        for first, stop in _untimed_runs(own):
            words = [token.word for token in own[first:stop]]
            low, high = _room(own, first, stop, duration)
            if high - low < LEAST_ROOM * len(words):
                shortened += _squeeze(own, first, stop, duration)
                continue
            free = _room(said, places[own[first]], places[own[stop - 1]] + 1, duration)
            if min(high, free[1]) - max(low, free[0]) >= LEAST_ROOM * len(words):  # nobody else is speaking
                low, high = max(low, free[0]), min(high, free[1])
            is_after = first > 0 and own[first - 1].segment == own[first].segment
            _place(words, low, high, sounds, is_after)
    return shortened


def _untimed_runs(tokens: list[Token]) -> list[tuple[int, int]]:
    keys = [token.segment if token.is_added else None for token in tokens]
    runs = [list(run) for key, run in groupby(range(len(keys)), keys.__getitem__) if key is not None]
    return [(run[0], run[-1] + 1) for run in runs]


def _room(tokens: list[Token], first: int, stop: int, duration: float) -> tuple[float, float]:
    """Return the end of the word before a stretch, and the start of the word after it."""
    return (
        tokens[first - 1].word["end"] if first else 0.0,
        tokens[stop].word["start"] if stop < len(tokens) else duration,
    )


def _place(words: list[Word], low: float, high: float, sounds: Sequence[Span], is_after: bool) -> None:
    """Put words in a pause: on a voice that is known to be there, or else beside their segment's words."""
    length = CHARACTER_TIME * sum(len(word["word"]) for word in words)
    inside = [(max(sound["start"], low), min(sound["end"], high)) for sound in sounds]
    if fitting := [(start, end) for start, end in inside if end - start >= length / SLOWEST]:
        (low, high), length = fitting[0 if is_after else -1], length * SLOWEST
    start, end = (low, min(low + length, high)) if is_after else (max(high - length, low), high)
    whole = Word(word="", start=start, end=end, probability=1.0)
    for word, share in zip(words, shared_out([whole], [word["word"] for word in words]), strict=True):
        word["start"], word["end"] = share["start"], share["end"]


def _squeeze(tokens: list[Token], first: int, stop: int, duration: float) -> list[Token]:
    """Give words that have no pause to go in the shortest length, from as few neighbours as can spare it."""
    left, right = first, stop
    while (span := _span(tokens, left, right, duration))[1] - span[0] < SHORTEST_WORD * (right - left):
        can_go_back = left > 0 and (tokens[left - 1].segment == tokens[first].segment or right == len(tokens))
        is_edit_ahead = right < len(tokens) and tokens[right].is_in_edit and not tokens[left - 1].is_in_edit
        if can_go_back and not is_edit_ahead:
            left -= 1
        elif right < len(tokens):
            right += 1
        else:
            break
    before = {token: (token.word["start"], token.word["end"]) for token in tokens[left:right]}
    # New words begin in the pause before them, however short, and push what follows; the limit pushes back.
    for token in tokens[first:stop]:
        token.word["start"] = token.word["end"] = max(span[0], _room(tokens, first, stop, duration)[0])
    settle_times([token.word for token in before], *span)
    return [
        token
        for token, times in before.items()
        if not token.is_retyped and times != (token.word["start"], token.word["end"])
    ]


def _span(tokens: list[Token], first: int, stop: int, duration: float) -> tuple[float, float]:
    """Return the time that a stretch may fill: its own, and the pause beside a new word at either end."""
    low, high = _room(tokens, first, stop, duration)
    return (
        low if tokens[first].is_added else tokens[first].word["start"],
        high if tokens[stop - 1].is_added else tokens[stop - 1].word["end"],
    )
