"""Any Whisper tool's result as a transcript of ours: openai-whisper's, WhisperX's, or one edited by hand."""

from collections.abc import Mapping
from itertools import groupby, pairwise
from math import isnan
from typing import Any, cast

from wordclock.errors import InputError
from wordclock.formats.readers.tables import segments_of
from wordclock.subtitles.pieces import milliseconds, shares
from wordclock.text.spacing import space_between
from wordclock.transcript import FORMAT_VERSION, Segment, Transcript, Word, settle_phones

LATEST = 1e8  # seconds; over three years, so anything past it is not a time
SEGMENT_DEFAULTS = {
    "seek": 0,
    "temperature": 0.0,
    "avg_logprob": 0.0,
    "compression_ratio": 0.0,
    "no_speech_prob": 0.0,
}


def _is_known(value: Any) -> bool:
    """Return whether a field has a value. WhisperX writes NaN for what it could not measure."""
    return not isnan(value) if isinstance(value, float) else value is not None


def _objects(holder: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    """Return copies of the objects in a list, without their unknown fields."""
    items = holder.get(key) or []
    if not isinstance(items, list | tuple) or not all(isinstance(item, dict) for item in items):
        raise InputError(f'"{key}" must be a list of objects')
    return [{name: value for name, value in item.items() if _is_known(value)} for item in items]


def _number(holder: Mapping[str, Any], key: str) -> float:
    try:
        value = float(holder[key])
    except KeyError:
        raise InputError(f'"{key}" is missing') from None
    except (TypeError, ValueError, OverflowError):
        value = LATEST
    if not -LATEST < value < LATEST:
        raise InputError(f'"{key}" must be a number, not {holder[key]!r:.40}')
    return value


def _text(holder: Mapping[str, Any], key: str) -> str:
    if not isinstance(holder.get(key), str):
        raise InputError(f'"{key}" must be text' if key in holder else f'"{key}" is missing')
    return holder[key]


def _spans(result: Mapping[str, Any], key: str) -> list[Any]:
    return [
        {**span, "start": _number(span, "start"), "end": _number(span, "end")}
        for span in _objects(result, key)
    ]


def same_letters(words: list[Word], text: str) -> bool:
    return "".join("".join(word["word"] for word in words).split()) == "".join(text.split())


def _restore_spaces(words: list[Word], text: str) -> None:
    """Put back the spaces that WhisperX strips from words, by the segment's text unless it was edited."""
    if not same_letters(words, text):
        if " " in text.strip() and all(word["word"] == word["word"].strip() for word in words):
            for before, word in pairwise(words):
                word["word"] = space_between(before["word"], word["word"]) + word["word"]
        return
    position = 0
    for word in words:
        bare = word["word"].strip()
        found = text.find(bare, position)
        word["word"] = " " * (found > position) + bare
        position = found + len(bare)


def _fill_times(words: list[Word], start: float, end: float) -> None:
    """Give words without times, such as WhisperX's digits, a share of the time between their neighbours."""
    runs = [
        (timed, list(run)) for timed, run in groupby(words, lambda word: "start" in word and "end" in word)
    ]
    for index, (timed, run) in enumerate(runs):
        if timed:
            continue
        earliest = runs[index - 1][1][-1]["end"] if index else start
        latest = runs[index + 1][1][0]["start"] if index + 1 < len(runs) else end
        edges = milliseconds(min(earliest, latest)), milliseconds(latest)
        for word, (_, first, last) in zip(run, shares([word["word"] for word in run], *edges), strict=True):
            word["start"], word["end"] = first / 1000, last / 1000


def _word(entry: dict[str, Any]) -> Word:
    _text(entry, "word")
    for key in ("start", "end"):
        if key in entry:
            entry[key] = _number(entry, key)
    if "speaker" in entry:
        entry["speaker"] = str(entry["speaker"])
    if "probability" not in entry:  # WhisperX calls it "score"
        entry["probability"] = entry.pop("score", 1.0 if "start" in entry else 0.0)
    entry.update({key: _number(entry, key) for key in ("probability", "score") if key in entry})
    if "phones" in entry:
        entry["phones"] = _phones(entry)
        settle_phones(cast(Word, entry))  # its times may have been edited
    return cast(Word, entry)


def _phones(word: dict[str, Any]) -> list[Any]:
    """Return a word's phones, or none if they are not in order or are another tool's kind."""
    try:
        phones = [{**phone, "phone": _text(phone, "phone")} for phone in _spans(word, "phones")]
    except InputError:
        return []
    edges = [phone[side] for phone in phones for side in ("start", "end")]
    return phones if edges == sorted(edges) and "start" in word and "end" in word else []


def _segment(entry: dict[str, Any], number: int) -> Segment:
    start, end, text = _number(entry, "start"), _number(entry, "end"), _text(entry, "text")
    segment = {"id": number, "tokens": [], **SEGMENT_DEFAULTS, **entry, "start": start, "end": end}
    segment.update({key: str(entry[key]) for key in ("speaker", "language") if key in entry})
    words = [_word(word) for word in _objects(entry, "words")]
    if any(word["word"].strip() for word in words):
        if "".join(word["word"] for word in words) != text:
            _restore_spaces(words, text)
        _fill_times(words, start, end)
        segment["words"] = words
    else:
        segment.pop("words", None)
    return cast(Segment, segment)


def _space_segments(segments: list[Segment]) -> None:
    """Put a space between segments that would run together in the whole text, as WhisperX's do."""
    for before, segment in pairwise(segments):
        last, first = before["text"][-1:], segment["text"][:1]
        if last.strip() and first.strip():
            space = space_between(last, first)
            segment["text"] = space + segment["text"]
            for word in segment.get("words", [])[:1]:
                word["word"] = space + word["word"].lstrip()


def _with_listed_words(result: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the segments, with the words that OpenAI's verbose_json lists apart and without punctuation."""
    entries, listed = _objects(result, "segments"), _objects(result, "words")
    if not listed or any(entry.get("words") for entry in entries):
        return entries
    from wordclock.text.rewording import reworded, reworded_parts

    words = [_word({**word, "start": _number(word, "start"), "end": _number(word, "end")}) for word in listed]
    if not entries:
        text = result.get("text") or " ".join(word["word"].strip() for word in words)
        return list(segments_of([{**word} for word in reworded(words, f" {str(text).strip()}")]))
    parts = [_text(entry, "text") for entry in entries]
    for entry, own in zip(entries, reworded_parts(words, parts), strict=True):
        entry["words"] = own
    return entries


def as_transcript(result: Any) -> Transcript:
    """Return a checked copy with all of our fields, or raise an InputError that says where the fault is."""
    if not isinstance(result, Mapping) or (result.get("segments") is None and not result.get("words")):
        raise InputError('not a transcript: it has no "segments"')
    if "format_version" in result and (version := _number(result, "format_version")) > FORMAT_VERSION:
        raise InputError(
            f"format_version is {version:g} and this wordclock reads {FORMAT_VERSION}; upgrade it"
        )
    segments = []
    for number, entry in enumerate(_with_listed_words(result)):
        try:
            segments.append(_segment(entry, number))
        except InputError as error:
            raise InputError(f"segment {number}: {error}") from None
    if "format_version" not in result:
        _space_segments(segments)
    last_end = max((span["end"] for each in segments for span in (each, *each.get("words", ()))), default=0.0)
    transcript = {
        "format_version": FORMAT_VERSION,
        "text": "".join(segment["text"] for segment in segments),
        "language": str(result.get("language") or ""),
        "duration": last_end if result.get("duration") is None else _number(result, "duration"),
        "segments": segments,
        "windows": _spans(result, "windows"),
        "warnings": [{"kind": "", "message": "", **notice} for notice in _spans(result, "warnings")],
        "untranscribed": _spans(result, "untranscribed"),
    }
    transcript |= {key: _spans(result, key) for key in ("dropped", "cuts") if key in result}
    if "turns" in result:
        transcript["turns"] = [
            {**turn, "speaker": _text(turn, "speaker")} for turn in _spans(result, "turns")
        ]
    if isinstance(result.get("speaker_embeddings"), dict):
        transcript["speaker_embeddings"] = result["speaker_embeddings"]
    if isinstance(result.get("provenance"), dict):
        transcript["provenance"] = result["provenance"]
    return cast(Transcript, transcript)
