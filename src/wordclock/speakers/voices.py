"""Recordings of known voices, which give speakers their names."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from wordclock.backends.base import Floats
from wordclock.errors import InputError
from wordclock.media import open_audio
from wordclock.transcript import SAMPLE_RATE
from wordclock.windows.plan import Tape

SHORTEST = SAMPLE_RATE
LONGEST = 60 * SAMPLE_RATE  # the part of a recording that is used; more would hardly change its embedding


class VoicePrint(NamedTuple):
    embedding: Floats
    seconds: float  # of the speech that it comes from


@dataclass(eq=False)
class KnownVoice:
    name: str
    source: str  # for messages
    samples: Floats
    voice_print: VoicePrint | None = None  # kept from the first job that has needed it

    @cached_property
    def facts(self) -> list[str]:
        """What results depend on, as JSON values."""
        return [self.name, hashlib.sha256(self.samples.data).hexdigest()]


def read_voice(name: str, recording: Any) -> KnownVoice:
    audio = open_audio(recording)
    if len(samples := Tape(audio.blocks()).samples(0, LONGEST)) < SHORTEST:
        raise InputError(f"{audio.name}: a recording of a voice must last at least a second")
    return KnownVoice(name, audio.name, samples.copy())
