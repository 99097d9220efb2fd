"""A result in the OpenAI API's response formats and events."""

import json
from collections.abc import Sequence
from math import ceil
from string import ascii_uppercase
from typing import Any

from fastapi.responses import JSONResponse, PlainTextResponse, Response

from wordclock.formats import render
from wordclock.options import WriterOptions
from wordclock.server.form import ApiRequest
from wordclock.speakers.names import renamed, speakers_of
from wordclock.text.languages import LANGUAGES
from wordclock.transcript import Segment, Transcript, spoken_words

# Those that the API's segments have, and the language, which can change within a recording.
SEGMENT_FIELDS = "id seek text tokens temperature avg_logprob compression_ratio no_speech_prob language"


def answer(result: Transcript, request: ApiRequest, layout: WriterOptions) -> Response:
    kind, headers = request.response_format, {"Wordclock-Warnings": str(len(result["warnings"]))}
    if kind == "text":
        return PlainTextResponse(result["text"].strip() + "\n", headers=headers)
    if kind in ("srt", "vtt"):
        media_type = "text/vtt" if kind == "vtt" else "text/plain"
        return Response(render(kind, result, layout), media_type=media_type, headers=headers)
    body = _summary(result) | {"usage": {"type": "duration", "seconds": ceil(result["duration"])}}
    if kind == "verbose_json":
        task = request.options.task
        language = "english" if task == "translate" else LANGUAGES.get(result["language"], result["language"])
        body |= {"task": task, "language": language, "duration": round(result["duration"], 3)}
        body["segments"] = list(map(_segment, result["segments"]))
    if kind == "diarized_json":
        result = _lettered(result, request)
        body |= {"task": request.options.task, "duration": round(result["duration"], 3)}
        body["segments"] = _diarized_segments(result)
    if request.words:
        body["words"] = _words(result["segments"])
    return JSONResponse(body, headers=headers)


def delta_event(segment: Segment, request: ApiRequest) -> str:
    text = segment["text"] if segment["id"] else segment["text"].lstrip()
    words = {"words": _words([segment])} if request.words else {}
    return event({"type": "transcript.text.delta", "delta": text} | _times(segment) | words)


def last_events(result: Transcript, request: ApiRequest) -> str:
    """Return the end of a stream. Speakers are known only now, so the segments that name them come here."""
    is_diarized = request.response_format == "diarized_json"
    segments = _diarized_segments(_lettered(result, request)) if is_diarized else []
    done = {"type": "transcript.text.done"} | _summary(result)
    return "".join(map(event, [*segments, done])) + "data: [DONE]\n\n"


def _lettered(result: Transcript, request: ApiRequest) -> Transcript:
    """Call the speakers that are not known A, B and so on, as the API does."""
    unknown = [speaker for speaker in speakers_of(result) if speaker not in request.speaker_names]
    letters = [letter for letter in ascii_uppercase if letter not in request.speaker_names]
    return renamed(result, dict(zip(unknown, letters, strict=False)))


def _diarized_segments(result: Transcript) -> list[dict[str, Any]]:
    return [
        {"type": "transcript.text.segment", "id": f"seg_{segment['id']}"}
        | _times(segment)
        | {"speaker": segment["speaker"], "text": segment["text"].strip()}
        for segment in result["segments"]
    ]


def event(data: dict[str, Any]) -> str:
    return f"data: {json.dumps(data)}\n\n"


def _summary(result: Transcript) -> dict[str, Any]:
    warnings = [{**notice, **_times(notice)} for notice in result["warnings"]]
    return {"text": result["text"].strip()} | ({"warnings": warnings} if warnings else {})


def _segment(segment: Any) -> dict[str, Any]:
    return {name: segment[name] for name in SEGMENT_FIELDS.split()} | _times(segment) | _speaker(segment)


def _words(segments: Sequence[Segment]) -> list[dict[str, Any]]:
    return [
        {"word": word["word"].strip()} | _times(word) | _speaker(word) | _details(word)
        for word in spoken_words(list(segments))
    ]


def _details(word: Any) -> dict[str, Any]:
    marks = {name: True for name in ("filler", "restored") if word.get(name)}
    return marks | (
        {"phones": [phone | _times(phone) for phone in word["phones"]]} if "phones" in word else {}
    )


def _speaker(said: Any) -> dict[str, Any]:
    return {"speaker": said["speaker"]} if "speaker" in said else {}


def _times(span: Any) -> dict[str, Any]:
    return {"start": round(span["start"], 3), "end": round(span["end"], 3)}
