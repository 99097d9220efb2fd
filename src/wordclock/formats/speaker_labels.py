"""Speakers' names in the formats that have no place of their own for them."""

from wordclock.options import WriterOptions
from wordclock.transcript import Segment, Transcript, made_with


def wants_labels(transcript: Transcript, options: WriterOptions) -> bool:
    if options.speaker_labels is not None:
        return options.speaker_labels and any("speaker" in segment for segment in transcript["segments"])
    return bool(made_with(transcript).get("diarize"))


def with_labels(transcript: Transcript) -> Transcript:
    """Begin each turn's text with `Name: `. It is part of the first word, so layout leaves room for it."""
    segments, speaker = [], None
    for segment in transcript["segments"]:
        is_said = any(word.get("spoken", True) for word in segment.get("words", ())) or "words" not in segment
        if is_said and segment.get("speaker") not in (None, speaker):
            speaker, segment = segment["speaker"], labelled(segment)
        segments.append(segment)
    return {**transcript, "segments": segments}


def labelled(segment: Segment) -> Segment:
    label, copy = f" {segment['speaker']}: ", segment.copy()
    copy["text"] = label + segment["text"].lstrip()
    if "words" in segment:
        words = copy["words"] = [word.copy() for word in segment["words"]]
        first = next(word for word in words if word.get("spoken", True))
        first["word"] = label + first["word"].lstrip()
        copy["text"] = "".join(word["word"] for word in words)
    return copy
