"""The result of every job: typed dictionaries that are also the JSON file."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NotRequired, TypedDict

FORMAT_VERSION = 1
SAMPLE_RATE = 16_000
# Formats round to centiseconds at the coarsest, so a word this long keeps a length in all of them.
SHORTEST_WORD = 0.02
LONGEST_GROWTH = 0.1  # seconds, or about one phone: a word that grows by more has gained a sound

Encode = Callable[[str], list[int]]  # the tokenizer's, for the tokens of a segment that is made anew


class Span(TypedDict):
    """Seconds on the media's own clock."""

    start: float
    end: float


class Phone(TypedDict):
    phone: str  # in IPA
    start: float
    end: float


class Word(TypedDict):
    word: str  # with the space before it, so that words join to their segment's text
    start: float
    end: float
    probability: float
    score: NotRequired[float]  # the calibrated probability that it is what was said here
    speaker: NotRequired[str]
    spoken: NotRequired[bool]  # False for a script's word that nobody says; it has no length
    role: NotRequired[str]  # why it was not looked for: it is a "label", a "note" or a "repeat"
    filler: NotRequired[bool]  # True for "um" and its kin, if they were looked for
    restored: NotRequired[bool]  # True for a filler or a repeat that the model or the script left out
    phones: NotRequired[list[Phone]]  # they fill the word's time
    struck: NotRequired[bool]  # True if it was struck out in the editor, for `cut` to remove
    paragraph: NotRequired[bool]  # whether a paragraph begins here, if its user has decided that


class Segment(TypedDict):
    id: int
    seek: int  # where its window starts, in hundredths of a second
    start: float
    end: float
    text: str
    tokens: list[int]
    temperature: float
    avg_logprob: float
    compression_ratio: float
    no_speech_prob: float
    language: NotRequired[str]
    words: NotRequired[list[Word]]  # absent when word times are off
    speaker: NotRequired[str]
    channel: NotRequired[int]  # from 1, if its speaker is a channel that was given a name
    cue: NotRequired[bool]  # True for a re-timed subtitle, which is shown whole whatever is spoken
    one_cue: NotRequired[bool]  # True for a script's heading or kept line, which is one cue in any layout


class Window(TypedDict):
    """A stretch that the model was given at once. Only its valid interval is its own; the rest is context."""

    start: float
    end: float
    overlap: float  # seconds shared with the window before
    valid_start: float
    valid_end: float


class Notice(TypedDict):
    """Something that could not be read, transcribed or timed."""

    kind: str
    start: float
    end: float
    message: str


class SpeakerTurn(TypedDict):
    """A stretch in which one person speaks. Those of two people can overlap."""

    start: float
    end: float
    speaker: str


class Dropped(TypedDict):
    """Text that the model wrote, and that was rejected."""

    start: float
    end: float
    text: str
    reason: str


class Cut(TypedDict):
    """A part that `cut` removed, on the clock of the original recording."""

    start: float
    end: float
    reason: str
    text: str


class Provenance(TypedDict):
    model: str
    revision: str
    task: str
    options: dict[str, Any]
    audio_sha256: str
    version: str


class Transcript(TypedDict):
    format_version: int
    text: str
    language: str
    duration: float
    segments: list[Segment]
    windows: list[Window]
    warnings: list[Notice]
    untranscribed: list[Span]  # voiced sounds between words that the text leaves out, such as "um"
    dropped: NotRequired[list[Dropped]]
    cuts: NotRequired[list[Cut]]
    turns: NotRequired[list[SpeakerTurn]]  # present if they were found or given
    speaker_embeddings: NotRequired[dict[str, list[float]]]
    provenance: NotRequired[Provenance]  # absent in what was read from another tool's file


def spoken_words(segments: list[Segment]) -> Iterator[Word]:
    """Yield every word that takes time, in order."""
    for segment in segments:
        yield from (word for word in segment.get("words", ()) if word.get("spoken", True))


def has_word_times(transcript: Transcript) -> bool:
    return all(segment.get("words") or not segment["text"].strip() for segment in transcript["segments"])


def provenance_of(transcript: Transcript) -> Mapping[str, Any]:
    """Return what a transcript says of its making. Another tool's says nothing."""
    return transcript.get("provenance", {})


def made_with(transcript: Transcript) -> dict[str, Any]:
    options = provenance_of(transcript).get("options")
    return options if isinstance(options, dict) else {}


def audio_hash(transcript: Transcript) -> str | None:
    return provenance_of(transcript).get("audio_sha256")


def is_translation(transcript: Transcript) -> bool:
    return provenance_of(transcript).get("task") == "translate"


def transcribed_track(transcript: Transcript) -> str | None:
    """Return the `track` option that a transcript was made with."""
    track = made_with(transcript).get("track")
    return None if track is None else str(track)


def moved_word(word: Word, seconds: float) -> Word:
    """Return a copy that is so much later, with its phones."""
    moved: Word = {**word, "start": word["start"] + seconds, "end": word["end"] + seconds}
    if "phones" in word:
        moved["phones"] = [
            {**phone, "start": phone["start"] + seconds, "end": phone["end"] + seconds}
            for phone in word["phones"]
        ]
    return moved


def settle_phones(word: Word) -> None:
    """Let the outer phones follow a word's new edges, or remove all if it has lost or gained a sound."""
    if phones := [phone.copy() for phone in word.pop("phones", ())]:
        is_same_sound = word["start"] < phones[0]["end"] and phones[-1]["start"] < word["end"]
        growth = max(phones[0]["start"] - word["start"], word["end"] - phones[-1]["end"])
        phones[0]["start"], phones[-1]["end"] = word["start"], word["end"]
        if is_same_sound and growth <= LONGEST_GROWTH:
            word["phones"] = phones


def settle_times(words: Sequence[Word | Phone], earliest: float, latest: float) -> None:
    """Move edges, as little as it takes, until words are in order, apart, in bounds and have a length."""
    shortest = min(SHORTEST_WORD, (latest - earliest) / max(len(words), 1))
    for word in words:
        if word["start"] < earliest:
            word["start"] = earliest
        if word["end"] < word["start"] + shortest:
            word["end"] = word["start"] + shortest
        earliest = word["end"]
    for word in reversed(words):
        if word["end"] <= latest:
            break
        word["end"] = latest
        word["start"] = latest = max(0.0, min(word["start"], latest - shortest))
