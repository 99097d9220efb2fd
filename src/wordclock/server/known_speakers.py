"""The voices that a request names, which come as data URLs in fields far longer than any other."""

from base64 import b64decode
from collections.abc import Sequence
from io import BytesIO
from types import SimpleNamespace

from wordclock.errors import InputError
from wordclock.server.api_errors import ApiError
from wordclock.speakers.voices import KnownVoice, read_voice

REFERENCES = "known_speaker_references"
MOST_VOICES = 8
LONGEST_REFERENCE = 4_000_000  # characters; ten seconds of 24-bit stereo WAV at 48 kHz fit


def known_voices(names: Sequence[str], references: Sequence[str]) -> list[KnownVoice]:
    return [_voice(name, reference) for name, reference in zip(names, references, strict=True)]


def _voice(name: str, reference: str) -> KnownVoice:
    head, _, data = reference.partition(",")
    try:
        if not (head.startswith("data:") and head.endswith(";base64")):
            raise ValueError
        file = BytesIO(b64decode(data))
    except ValueError:
        rule = "must be data URLs, such as data:audio/wav;base64,...; no other URL is opened"
        raise ApiError(400, "invalid_value", f"{REFERENCES} {rule}", REFERENCES) from None
    try:
        return read_voice(name, SimpleNamespace(name=f"the reference for {name}", read=file.read))
    except InputError as error:
        raise ApiError(400, "invalid_audio", str(error), REFERENCES) from None
