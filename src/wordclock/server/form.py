"""A request's fields, checked."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from io import BytesIO
from typing import Any, Literal

from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from wordclock.media.source import Spooled
from wordclock.options import Options
from wordclock.server.api_errors import ApiError
from wordclock.server.known_speakers import LONGEST_REFERENCE, MOST_VOICES, REFERENCES

Task = Literal["transcribe", "translate"]
RESPONSE_FORMATS = ("json", "text", "srt", "vtt", "verbose_json", "diarized_json")
LONGEST_FIELD = 16_384  # bytes; far more than the tokens that a prompt has room for
MOST_FIELDS = 256
SWITCHES = "verbatim", "phones"


@dataclass(frozen=True)
class ApiRequest:
    options: Options
    response_format: str
    words: bool
    stream: bool
    speaker_names: list[str]  # of known voices
    speaker_references: list[str]


class FormParser(MultiPartParser):
    """Text fields are held in memory, so only a few references to voices may be long."""

    def on_part_end(self) -> None:
        super().on_part_end()
        name, value = self.items[-1]
        if name.removesuffix("[]") == REFERENCES:
            if sum(other.startswith(REFERENCES) for other, _ in self.items) > MOST_VOICES:
                raise _invalid(REFERENCES, f"can hold at most {MOST_VOICES} voices")
        elif isinstance(value, str) and len(value.encode()) > LONGEST_FIELD:
            raise _invalid(name, f"is over the size limit of {LONGEST_FIELD} bytes")


@asynccontextmanager
async def parsed_form(request: Request) -> AsyncIterator[FormData]:
    """Read a request's form, and close its file afterwards. Any other body counts as an empty form."""
    form = FormData()
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        limits = {"max_files": 1, "max_fields": MOST_FIELDS, "max_part_size": LONGEST_REFERENCE}
        try:
            form = await FormParser(request.headers, request.stream(), **limits).parse()
        except MultiPartException as error:
            raise ApiError(400, "invalid_request", error.message) from None
    try:
        yield form
    finally:
        await form.close()


def take_upload(form: FormData) -> Spooled:
    """Take the uploaded file out of the form. The name that a client gives is never used."""
    if not isinstance(upload := form.get("file"), UploadFile):
        raise _invalid("file", "must be uploaded as a file in multipart/form-data; no path or URL is opened")
    file, upload.file = upload.file, BytesIO()
    return Spooled("file", file)


def read_request(form: FormData, task: Task, defaults: Options) -> ApiRequest:
    """Check the form's fields and return them as options. Unknown ones, `model` among them, are ignored."""
    response_format = [*_choices(form, "response_format", RESPONSE_FORMATS), "json"][0]
    stream = _is_set(form, "stream")
    if stream and response_format in ("srt", "vtt"):
        raise _invalid("stream", f"cannot be used with {response_format}, whose cues are laid out at the end")
    languages, prompt = _texts(form, "language") + _texts(form, "languages"), " ".join(_texts(form, "prompt"))
    options = requested_options(defaults, languages, prompt, _texts(form, "keywords"))
    if task == "translate":  # which has no spoken words, whatever the server does by default
        options = replace(options, verbatim=False, phones=False)
    options = replace(options, task=task, temperature=_temperature(form) or defaults.temperature)
    switches: dict[str, Any] = {name: _is_set(form, name) for name in SWITCHES if _texts(form, name)}
    options = replace(options, **switches)
    words = options.phones or "word" in _choices(form, "timestamp_granularities", ("word", "segment"))
    names, references = _texts(form, "known_speaker_names"), _texts(form, REFERENCES)
    if len(names) != len(references):
        raise _invalid(REFERENCES, "must have one recording for each of known_speaker_names")
    if response_format == "diarized_json" or names or _is_set(form, "diarize"):
        options = replace(options, diarize=True, **_speaker_counts(form))
    return ApiRequest(options, response_format, words, stream, names, references)


def _speaker_counts(form: FormData) -> dict[str, Any]:
    given = {
        name: text for name in ("num_speakers", "min_speakers", "max_speakers") for text in _texts(form, name)
    }
    for name, text in given.items():
        if not text.isdecimal() or len(text) > 9:
            raise _invalid(name, f"must be a whole number, not {text!r}")
    return {name: int(text) for name, text in given.items()}


def requested_options(defaults: Options, languages: list[str], prompt: str, keywords: list[str]) -> Options:
    """Return the server's options with what a client has asked for."""
    given: dict[str, Any] = {
        "language": ",".join(languages),
        "initial_prompt": prompt,
        "hotwords": ", ".join(filter(None, [defaults.hotwords, *keywords])),
    }
    return replace(defaults, **{name: value for name, value in given.items() if value})


def _texts(form: FormData, name: str) -> list[str]:
    values = [*form.getlist(name), *form.getlist(f"{name}[]")]
    if not all(isinstance(value, str) for value in values):
        raise _invalid(name, "must be text, not a file")
    return [text for value in values if (text := str(value).strip())]


def _choices(form: FormData, name: str, allowed: Collection[str]) -> list[str]:
    chosen = [text.lower() for text in _texts(form, name)]
    for text in chosen:
        if text not in allowed:
            raise _invalid(name, f"must be one of {', '.join(allowed)}, not {text!r}")
    return chosen


def _is_set(form: FormData, name: str) -> bool:
    return bool({"true", "1"} & set(_choices(form, name, ("true", "false", "1", "0"))))


def _temperature(form: FormData) -> float:
    text = [*_texts(form, "temperature"), "0"][0]
    try:
        if 0 <= float(text) <= 1:
            return float(text)
    except ValueError:
        pass
    raise _invalid("temperature", f"must be a number from 0 to 1, not {text!r}")


def _invalid(name: str, rule: str) -> ApiError:
    return ApiError(400, "invalid_value", f"{name} {rule}", name)
