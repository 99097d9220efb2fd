"""The Recognizer protocol: all that the pipeline knows of a speech recognition model."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

from wordclock.asr.passage import Line, Passage
from wordclock.backends.base import Array, Backend, Floats
from wordclock.errors import DeviceFullError, ModelError
from wordclock.options import Options
from wordclock.transcript import Notice


class Encoded(Protocol):
    """A batch of encoded windows, one slot each. Language ID, decoding and alignment all read it.

    It is hashed by identity, since the aligner keeps its own results for as long as the batch lives.
    """

    seconds: list[float]  # of audio in each window

    @property
    def power(self) -> Array:
        """Return `media.mel.power_spectrum` of the windows padded to 30 s, for the precise aligner."""


@dataclass(frozen=True)
class LanguageId:
    probabilities: Floats  # in the order of `Recognizer.languages`
    no_speech_prob: float
    stretches: Floats  # (stretches, languages): the same for equal stretches of the window; there may be none
    wants_dither: bool = False  # the background may have misled the model; see `Recognizer.encode`


@dataclass(frozen=True)
class Request:
    """How to decode one window."""

    slot: int
    language: str
    options: Options
    prompt: list[int]  # tokens of the text that the window is taken to follow
    seed: int = 0  # differs between windows, and does not depend on the batch
    no_speech_prob: float = 0.0
    prefix: Sequence[int] = ()  # tokens that the window is taken to begin with
    due_until: float = 0.0  # seconds; a segment that starts earlier may not be left to a later window
    is_fragment: bool = False  # it is cut from amid other words, so it need not begin a sentence


@dataclass(frozen=True)
class Recognition:
    """The text of one window. Its words have probabilities and rough times."""

    lines: list[Line]
    language: str
    avg_logprob: float
    compression_ratio: float
    temperature: float = 0.0
    ended: bool = True  # False if the token limit or a loop cut it short
    looped: bool = False
    is_silence: bool = False  # the model itself takes the window for silence, whatever it wrote
    others: Sequence["Recognition"] = ()  # texts that it tried too, and thought less of
    notices: Sequence[Notice] = ()  # the model's own doubts about stretches of its text


class Pronunciation(NamedTuple):
    """A word as the precise aligner expects it to sound."""

    text: str  # the characters that are said, with the space before them
    places: tuple[int, ...]  # for each sound, its character, counted without that space
    is_clear: bool  # whether the acoustic model can place it with little help


class Recognizer(Protocol):
    """A model on a device. Its methods that take windows are called inside `backend.working()`."""

    name: str
    revision: str
    languages: list[str]  # codes
    default_language: str | None  # used in place of language ID, unless the options name one or say auto
    batch_size: int  # the windows that suit the device at once
    overlaps: bool  # whether it gains from encoding a batch while the one before it is decoded
    has_other_texts: bool  # whether another language or search can make it write something else
    prompt_room: int  # tokens

    @property
    def backend(self) -> Backend: ...

    def check_options(self, options: Options) -> None:
        """Raise UsageError for options that this model cannot honour."""

    def tokenize(self, text: str) -> list[int]: ...

    def segment_tokens(self, line: Line, options: Options) -> list[int]:
        """Return the `tokens` field of the line's segment."""

    def encode(self, windows: Sequence[Floats], dithered: Collection[int] = ()) -> Encoded:
        """Start to encode windows of up to 30 s of samples. This need not wait for the result.

        `dithered` has the slots that get faint noise, if the model's language ID gains from that.
        """

    def identify_languages(self, batch: Encoded, stretches: int) -> list[LanguageId]:
        """Identify the language of every slot and, if the model can, of so many stretches of each."""

    def transcribe(self, batch: Encoded, requests: Sequence[Request]) -> list[Recognition]: ...

    def anchors(
        self, batch: Encoded, passages: Sequence[Passage], words: Sequence[Sequence[Pronunciation]]
    ) -> Array:
        """Return where the model places each sound of the passages' words: (passages, 1500, sounds).

        There is a pause before, between and after the words, and it counts as a sound. The value for a 20 ms
        frame is 0 for a pause or where the sound surely is not, and up to 3 where it surely is.
        """

    def shrink(self, batch_size: int) -> None:
        """Drop what was kept for larger batches."""


class TokenScores(NamedTuple):
    texts: list[str]  # what each token adds to the passage's text
    logprobs: list[float]


@runtime_checkable
class TextScorer(Protocol):
    """An optional ability of a Recognizer, which aligning a given text needs."""

    def score(self, batch: Encoded, passages: Sequence[Passage]) -> list[TokenScores]:
        """Return how likely each token of the passages is, given the sound and the tokens before it."""


def compression_ratio(text: str) -> float:
    data = text.encode()
    return len(data) / len(zlib.compress(data))


def too_large(name: str, device: str) -> ModelError:
    return DeviceFullError(
        f"{name}: too little memory is free on {device}; use a smaller model or another device"
    )
