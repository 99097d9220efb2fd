"""The part of a transcript that one edit can change, so that an edit costs little in hours of text."""

from collections.abc import Callable, Collection, Iterable

from wordclock.editing.assembling import assembled
from wordclock.editing.draft import Token
from wordclock.errors import InputError
from wordclock.formats.timestamps import vtt_stamp
from wordclock.subtitles.cue_checks import Finding
from wordclock.subtitles.pieces import milliseconds
from wordclock.subtitles.transcript_checks import time_faults
from wordclock.transcript import Segment, Transcript, Word, settle_phones
from wordclock.turns import turns_in, with_turns


class Excerpt:
    """Copies of `words[first:stop]`, as `chosen`, and of the words around them. All are in reading order."""

    def __init__(
        self, transcript: Transcript, words: list[Word], first: int, stop: int, speakers: Collection[str] = ()
    ) -> None:
        segments = transcript["segments"]
        homes = {id(word): place for place, segment in enumerate(segments) for word in segment["words"]}
        self._whole = transcript
        self._range = _reach(segments, {homes[id(word)] for word in words[first:stop]}, speakers)
        self.segments = segments[self._range.start : self._range.stop]
        self._copies: dict[int, Word] = {}

        def tokens(some: Iterable[Word]) -> list[Token]:
            return [self._token(word, home) for word in some if (home := homes[id(word)]) in self._range]

        self.before, self.chosen, self.after = map(tokens, (words[:first], words[first:stop], words[stop:]))

    def _token(self, word: Word, home: int) -> Token:
        copy = self._copies[id(word)] = word.copy()
        return Token(copy, home - self._range.start, self._whole["segments"][home].get("speaker"))

    def now(self, word: Word) -> Word:
        """Return the word that stands for one of the old transcript's in the new one."""
        return self._copies.get(id(word), word)

    def whole(self, retime: Callable[[list[Token]], object] = len) -> Transcript:
        """Return the whole transcript with the tokens as they now are, or refuse if their times clash."""
        tokens = [*self.before, *self.chosen, *self.after]
        part: Transcript = {**self._whole, "segments": self.segments}
        has_moved = any(token.speaker != self.segments[token.segment].get("speaker") for token in tokens)
        if has_moved and "turns" in part:
            part = with_turns(part, turns_in(self._whole))
        old_times = {(word["start"], word["end"]) for segment in self.segments for word in segment["words"]}

        def settle(ordered: list[Token]) -> None:
            retime(ordered)
            for word in (token.word for token in ordered):
                if (word["start"], word["end"]) not in old_times:
                    word["start"], word["end"] = round(word["start"], 3), round(word["end"], 3)
                    settle_phones(word)

        changed = assembled(part, tokens, settle)
        changed["segments"].sort(key=_start)  # with two speakers at once, an edit can change who is first
        refuse_new_faults(part, changed)
        segments = self._whole["segments"].copy()
        segments[self._range.start : self._range.stop] = changed["segments"]
        return {**changed, "segments": sorted(segments, key=_start)}


def _start(segment: Segment) -> float:
    return segment["start"]


def _reach(segments: list[Segment], touched: set[int], speakers: Collection[str]) -> range:
    """Return the segments of the touched ones' time, and on each side up to the next of their speakers'."""
    start = min(segments[place]["start"] for place in touched)
    end = max(segments[place]["end"] for place in touched)
    during = [place for place, each in enumerate(segments) if each["start"] < end and start < each["end"]]
    first, last = min(*touched, *during, len(segments)), max(*touched, *during, 0)
    names = [segment.get("speaker") for segment in segments]
    places = {max(first - 1, 0), min(last + 1, len(segments) - 1)}
    for name in {*speakers, *(names[place] for place in touched)}:
        places.add(next((place for place in range(first - 1, -1, -1) if names[place] == name), first))
        places.add(next((place for place in range(last + 1, len(names)) if names[place] == name), last))
    return range(min(places), max(places) + 1)


def refuse_new_faults(old: Transcript, new: Transcript) -> None:
    """Raise an InputError if words overlap, or have no length, that did not before."""

    def place(fault: Finding) -> tuple[str, float]:
        return fault.kind, fault.start

    faults, known = list(time_faults(new)), list(map(place, time_faults(old)))
    if len(faults) > len(known):
        fault = next((each for each in faults if place(each) not in known), faults[0])
        where = f"“{fault.text}” at {vtt_stamp(milliseconds(fault.start))[:-4]}"
        if fault.end <= fault.start or fault.kind == "range":
            raise InputError(f"There is no time left for {where}.")
        raise InputError(f"One person cannot say two things at once, as they would with {where}.")
