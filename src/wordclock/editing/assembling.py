"""Make a transcript again of a draft's words."""

from collections.abc import Callable, Iterator
from itertools import groupby, pairwise

from wordclock.editing.draft import Token, by_segment
from wordclock.editing.estimated_times import time_new_words
from wordclock.terminal import log
from wordclock.text.spacing import space_between
from wordclock.transcript import Segment, Span, Transcript, Word, spoken_words
from wordclock.turns import Turn, channels_of_speakers, joined_turns, turns_in, with_turns


def assembled(
    transcript: Transcript, tokens: list[Token], retime: Callable[[list[Token]], None] | None = None
) -> Transcript:
    """Return the transcript that the tokens were made of, with their text and speakers.

    `retime` can improve on the estimated times of the new words.
    """
    old, grouped = transcript["segments"], by_segment(tokens)
    ordered = [token for own in grouped.values() for token in own]
    holes = [notice for notice in transcript["warnings"] if notice["kind"] == "hole"]
    sounds = sorted([*transcript["untranscribed"], *holes], key=lambda sound: sound["start"])
    neighbours = time_new_words(ordered, sounds, transcript["duration"])
    if retime:
        retime(ordered)
    elif shortened := [token.word for token in neighbours if "words" in old[token.segment]]:
        log.warning(
            "added words had no pause to go in, so %r at %.2f s was shortened (%d in all); "
            "wordclock align times them from the recording",
            *(shortened[0]["word"].strip(), shortened[0]["start"], len(shortened)),
        )
    _keep_unspoken_in_order(ordered)
    channels = channels_of_speakers(transcript)
    segments = [part for index, own in grouped.items() for part in _segments(old[index], own, channels)]
    result = transcript.copy()
    result["segments"] = [{**segment, "id": number} for number, segment in enumerate(segments)]
    result["text"] = "".join(segment["text"] for segment in segments)
    new = [token.word for token in ordered if token.is_retyped]
    result["untranscribed"] = [span for span in transcript["untranscribed"] if not _covered(span, new)]
    result["warnings"] = [
        notice
        for notice in transcript["warnings"]
        if notice not in holes or 2 * _covered(notice, new) <= notice["end"] - notice["start"]
    ]
    moved = [token for token in ordered if token.speaker != old[token.segment].get("speaker")]
    return with_turns(result, _turns(transcript, moved)) if moved and "turns" in transcript else result


def _covered(span: Span, words: list[Word]) -> float:
    return sum(max(0.0, min(word["end"], span["end"]) - max(word["start"], span["start"])) for word in words)


def _keep_unspoken_in_order(tokens: list[Token]) -> None:
    """Move a script's unspoken words, which have no length, out of the time that a new word has taken."""
    for before, token in pairwise(tokens):
        if not token.word.get("spoken", True) and (before.is_retyped or not before.word.get("spoken", True)):
            token.word["start"] = token.word["end"] = max(token.word["end"], before.word["end"])
    for after, token in pairwise(tokens[::-1]):
        if not token.word.get("spoken", True) and after.is_retyped:
            token.word["start"] = token.word["end"] = min(token.word["end"], after.word["start"])


def _segments(old: Segment, tokens: list[Token], channels: dict[str | None, int]) -> Iterator[Segment]:
    """Yield a segment for each speaker of an old segment's tokens."""
    _respace(old["text"], tokens)
    parts = [list(own) for _, own in groupby(tokens, lambda token: token.speaker)]
    for own in parts:
        segment, words = old.copy(), [token.word for token in own]
        text = "".join(word["word"] for word in words)
        if words != old.get("words") and text != old["text"]:
            segment["text"], segment["tokens"] = text, []
        if "words" in old:
            segment["words"] = words
        if (speaker := own[0].speaker) and speaker != old.get("speaker"):
            segment["speaker"] = speaker
            if channel := channels.get(speaker) or channels.get(old.get("speaker")):
                segment["channel"] = channel
            for word in words:
                word["speaker"] = speaker
        if not old.get("cue") and ("words" in old or parts[1:]):
            _fit_edges(segment, words, list(spoken_words([old])))
        yield segment


def _respace(old_text: str, tokens: list[Token]) -> None:
    """Give the space that opened a segment to whichever word is now its first."""
    first, old_first = tokens[0].word, old_text[: len(old_text) - len(old_text.lstrip())]
    if old_text.strip().startswith(first["word"].strip()) and not tokens[0].is_added:
        return
    first["word"] = old_first + first["word"].lstrip()
    for before, token in pairwise(tokens):
        if not token.is_added:
            if before.is_added:  # it came before the word that had that space
                text = token.word["word"].lstrip()
                token.word["word"] = (" " if old_first else space_between(before.word["word"], text)) + text
            break


def _fit_edges(segment: Segment, words: list[Word], old: list[Word]) -> None:
    """Move a segment's start or end if that of its words has moved."""
    said = [word for word in words if word.get("spoken", True)] or words
    if not old or said[0]["start"] != old[0]["start"]:
        segment["start"] = said[0]["start"]
    if not old or said[-1]["end"] != old[-1]["end"]:
        segment["end"] = said[-1]["end"]


def _turns(transcript: Transcript, moved: list[Token]) -> list[Turn]:
    """Return the turns, with the time of words that changed speaker taken from one and given to the other."""
    turns = turns_in(transcript)
    for (index, speaker), group in groupby(moved, lambda token: (token.segment, token.speaker or "")):
        words, former = [token.word for token in group], transcript["segments"][index].get("speaker")
        start, end = words[0]["start"], words[-1]["end"]
        kept = [Turn(start, end, speaker)]
        for turn in turns:
            if turn.speaker == former and turn.start < end and start < turn.end:
                kept += turn._replace(end=start), turn._replace(start=end)
            else:
                kept.append(turn)
        turns = [turn for turn in kept if turn.start < turn.end]
    return joined_turns(turns)
