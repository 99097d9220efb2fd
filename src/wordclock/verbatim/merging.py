"""Adding fillers and repeats that were found apart to a finished transcript, by their times."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

from wordclock.text.fillers import mark_fillers
from wordclock.text.words import bare_word, word_key
from wordclock.transcript import Encode, Segment, Transcript, Word, settle_phones, spoken_words
from wordclock.turns import channels_of_speakers
from wordclock.verbatim.insertion import with_words_at
from wordclock.verbatim.proposals import shared_time
from wordclock.verbatim.restarts import LONGEST_RESTART, is_restart
from wordclock.verify.untranscribed import outside_words
from wordclock.windows.merge import middle

LEAST_KEPT = 0.06  # seconds that a word keeps when a filler is cut from it: two short phones
LONGEST_LEAD = 1.0  # seconds of pause from which a filler goes with the words before it, if those are nearer


def options_for(transcript: Transcript) -> dict[str, Any]:
    """Return the options with which to find the fillers that a transcript lacks."""
    used = transcript["provenance"].get("options", {}) if "provenance" in transcript else {}
    kept = "language", "track", "split_channels", "clip_timestamps", "phones"
    return {name: used[name] for name in kept if name in used} | {"verbatim": True}


def with_fillers(transcript: Transcript, verbatim: Transcript, encode: Encode) -> Transcript:
    """Return the transcript with its own fillers marked, and with the others that `verbatim` has.

    `verbatim` is a transcript of the same recording, made with that option.
    """
    result = marked(transcript)
    is_split = "provenance" in verbatim and verbatim["provenance"]["options"].get("split_channels")
    targets, sources = (
        _by_channel(each) if is_split else {0: each["segments"]} for each in (result, verbatim)
    )
    for channel, segments in sources.items():
        _add(
            targets.get(channel, []), [word for word in spoken_words(segments) if word.get("filler")], encode
        )
    return _finished(result)


def with_disfluencies(transcript: Transcript, spare: Iterable[Word], encode: Encode) -> Transcript:
    """Return a script's transcript with those of some unscripted words that are fillers or repeats."""
    result = marked(transcript)
    _add(result["segments"], sorted(spare, key=middle), encode)
    return _finished(result)


def marked(transcript: Transcript) -> Transcript:
    """Return a copy in which the fillers that the text has are marked."""
    segments = [segment.copy() for segment in transcript["segments"]]
    for segment in segments:
        if "words" in segment:
            segment["words"] = [word.copy() for word in segment["words"]]
            mark_fillers(segment["words"], segment.get("language", transcript["language"]))
    return {**transcript, "segments": segments}


def _by_channel(transcript: Transcript) -> dict[int, list[Segment]]:
    channels, groups = channels_of_speakers(transcript), dict[int, list[Segment]]()
    for segment in transcript["segments"]:
        groups.setdefault(channels.get(segment.get("speaker"), 0), []).append(segment)
    return groups


def _add(segments: Sequence[Segment], found: Sequence[Word], encode: Encode) -> None:
    """Put words, which are in order, between those of the segments. Subtitles' cues keep their text."""
    placed = sorted(((w, s) for s in segments for w in spoken_words([s])), key=lambda pair: middle(pair[0]))
    words, groups = [word for word, _ in placed], dict[int, list[Word]]()
    middles = list(map(middle, words))
    for word in found if words else ():
        groups.setdefault(bisect_left(middles, middle(word)), []).append(word)
    # Inserting copies the word after the place, so every time is settled first.
    fitted = {place: _fitted(group, words, place) for place, group in groups.items()}
    indices = {id(word): index for segment in segments for index, word in enumerate(segment.get("words", ()))}
    runs = [run for place in fitted for run in _sides(fitted[place], words, place)]
    for added, neighbour, is_after in reversed(runs):
        word, segment = placed[neighbour]
        if not segment.get("cue"):
            added = [{**each, "speaker": word["speaker"]} if "speaker" in word else each for each in added]
            segment["words"] = with_words_at(segment["words"], indices[id(word)] + is_after, added)
    for segment in {id(placed[at][1]): placed[at][1] for p in fitted for at in _around(p, words)}.values():
        _refresh(segment, encode)


def _around(place: int, words: Sequence[Word]) -> range:
    return range(max(place - 1, 0), min(place + 1, len(words)))


def _fitted(group: Sequence[Word], words: Sequence[Word], place: int) -> list[Word]:
    """Return those of the words that have room at a place, and take their time from the two neighbours."""
    before, after = words[place - 1] if place else None, words[place] if place < len(words) else None
    kept = [word for word in group if _has_room(word, before, after)]
    said = [word_key(word["word"]) for word in kept if not word.get("filler")]
    near = [
        word_key(word["word"]) for word in words[max(place - LONGEST_RESTART, 0) : place + LONGEST_RESTART]
    ]
    if not is_restart(said, near, min(place, LONGEST_RESTART)):
        kept = [word for word in kept if word.get("filler")]
    if kept and before and before["end"] > kept[0]["start"]:
        before["end"] = kept[0]["start"]
        settle_phones(before)
    if kept and after and after["start"] < kept[-1]["end"]:
        after["start"] = kept[-1]["end"]
        settle_phones(after)
    return [_bare(word) for word in kept]


def _has_room(word: Word, before: Word | None, after: Word | None) -> bool:
    """Return whether the neighbours can do without the word's time. One that lies on it is that word."""

    def can_spare(neighbour: Word, kept: float) -> bool:
        shared = shared_time(word, neighbour)
        is_same = shared > (word["end"] - word["start"]) / 2 and (
            neighbour.get("filler") or not word.get("filler")
        )
        return shared <= 0 or (kept >= LEAST_KEPT and not is_same)

    return (not before or can_spare(before, word["start"] - before["start"])) and (
        not after or can_spare(after, after["end"] - word["end"])
    )


def _bare(word: Word) -> Word:
    bare: Word = {
        **word,
        "word": bare_word(word["word"]).lower() if word.get("filler") else bare_word(word["word"]),
    }
    bare.pop("speaker", None)
    return bare


def _sides(added: list[Word], words: Sequence[Word], place: int) -> list[tuple[list[Word], int, bool]]:
    """Return runs of the added words, each with the word that it joins and whether it comes after that."""
    if place in (0, len(words)):
        count = len(added) if place else 0
    else:
        end, start = words[place - 1]["end"], words[place]["start"]
        count = sum(start - each["end"] > max(LONGEST_LEAD, each["start"] - end) for each in added)
    return [run for run in ((added[:count], place - 1, True), (added[count:], place, False)) if run[0]]


def _refresh(segment: Segment, encode: Encode) -> None:
    if segment.get("cue"):
        return
    words, said = segment["words"], list(spoken_words([segment]))
    if (text := "".join(word["word"] for word in words)) != segment["text"]:
        segment["text"], segment["tokens"] = text, encode(text)
    segment["start"], segment["end"] = said[0]["start"], said[-1]["end"]


def _finished(transcript: Transcript) -> Transcript:
    segments = transcript["segments"]
    for before, word in pairwise(
        word for each in segments if not each.get("cue") for word in each.get("words", ())
    ):
        if not word.get("spoken", True):
            word["start"] = word["end"] = before["end"]
    transcript["text"] = "".join(segment["text"] for segment in segments)
    transcript["untranscribed"] = outside_words(transcript["untranscribed"], segments)
    transcript["warnings"] = [
        notice
        for notice in transcript["warnings"]
        if notice["kind"] != "unscripted" or outside_words([notice], segments)
    ]
    return transcript
