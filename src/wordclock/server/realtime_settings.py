"""The settings of a Realtime transcription session, as `session.update` gives them."""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError

from wordclock.media.pcm import RATES
from wordclock.options import Options
from wordclock.server.api_errors import ApiError
from wordclock.server.form import LONGEST_FIELD, MOST_FIELDS, requested_options

PARTIAL_WORDS = "item.input_audio_transcription.partial"
G711 = {"audio/pcmu": "mulaw", "audio/pcma": "alaw"}
G711_RATE = 8000

Text = Annotated[str, Field(max_length=LONGEST_FIELD)]
Texts = Annotated[list[Annotated[str, Field(max_length=256)]], Field(max_length=MOST_FIELDS)]


class AudioFormat(BaseModel):
    type: Literal["audio/pcm", "audio/pcmu", "audio/pcma"] = "audio/pcm"
    rate: int = Field(default=24_000, ge=RATES[0], le=RATES[-1])

    @property
    def encoding(self) -> tuple[int, str]:
        """Return the arguments of a PcmDecoder."""
        return (G711_RATE, G711[self.type]) if self.type in G711 else (self.rate, "s16le")


class Transcription(BaseModel):
    model: Text | None = None
    language: Text | None = None
    languages: Texts | None = None
    prompt: Text | None = None
    keywords: Texts | None = None


class TurnDetection(BaseModel):
    type: Literal["server_vad", "semantic_vad"] = "server_vad"
    prefix_padding_ms: int = Field(default=300, ge=0, le=60_000)
    silence_duration_ms: int = Field(default=500, ge=0, le=60_000)


class AudioInput(BaseModel):
    format: AudioFormat = AudioFormat()
    transcription: Transcription | None = Transcription()
    turn_detection: TurnDetection | None = TurnDetection()


class SessionAudio(BaseModel):
    input: AudioInput = AudioInput()


class SessionSettings(BaseModel):
    """Fields that wordclock has no use for are ignored."""

    type: Literal["transcription"] = "transcription"
    audio: SessionAudio = SessionAudio()
    include: Texts | None = None

    def updated(self, changes: Any) -> Self:
        try:
            return self.model_validate(_merged(self.model_dump(), changes))
        except ValidationError as error:
            first = error.errors()[0]
            param = ".".join(map(str, ("session", *first["loc"])))
            raise ApiError(400, "invalid_value", f"{param}: {first['msg']}", param) from None

    def options(self, defaults: Options) -> Options:
        wanted = self.audio.input.transcription or Transcription()
        languages = filter(None, [wanted.language, *(wanted.languages or ())])
        options = requested_options(defaults, list(languages), wanted.prompt or "", wanted.keywords or [])
        return replace(options, aligner="precise")  # the other does not know whether a last word has ended


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {name: _merged(old.get(name), value) for name, value in new.items()}
    return new
