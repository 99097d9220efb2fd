"""A result in the OpenAI API's response formats and events."""

import json
from collections.abc import Sequence
from math import ceil
from typing import Any

from fastapi.responses import JSONResponse, PlainTextResponse, Response

from wordclock.formats import render
from wordclock.options import WriterOptions
from wordclock.server.form import ApiRequest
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
    if request.words:
        body["words"] = _words(result["segments"])
    return JSONResponse(body, headers=headers)


def delta_event(segment: Segment, request: ApiRequest) -> str:
    text = segment["text"] if segment["id"] else segment["text"].lstrip()
    words = {"words": _words([segment])} if request.words else {}
    return event({"type": "transcript.text.delta", "delta": text} | _times(segment) | words)


def last_events(result: Transcript) -> str:
    return event({"type": "transcript.text.done"} | _summary(result)) + "data: [DONE]\n\n"


def event(data: dict[str, Any]) -> str:
    return f"data: {json.dumps(data)}\n\n"


def _summary(result: Transcript) -> dict[str, Any]:
    warnings = [{**notice, **_times(notice)} for notice in result["warnings"]]
    return {"text": result["text"].strip()} | ({"warnings": warnings} if warnings else {})


def _segment(segment: Any) -> dict[str, Any]:
    return {name: segment[name] for name in SEGMENT_FIELDS.split()} | _times(segment)


def _words(segments: Sequence[Segment]) -> list[dict[str, Any]]:
    return [{"word": word["word"].strip()} | _times(word) for word in spoken_words(list(segments))]


def _times(span: Any) -> dict[str, Any]:
    return {"start": round(span["start"], 3), "end": round(span["end"], 3)}
