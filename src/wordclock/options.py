"""Every option once, with its type, default and help. The command line, Python and the server read these."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import Field, dataclass, field, fields, replace
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from math import inf, isnan
from numbers import Real
from os import PathLike, fspath
from types import NoneType
from typing import Any, Literal, Self, TypeVar, cast, get_args, get_origin

from wordclock.colours import rgb
from wordclock.errors import UsageError
from wordclock.smpte import Timecode
from wordclock.text.languages import language_codes

T = TypeVar("T")

# For each plain type of option, what Python may give for it, and what a message calls it.
KINDS: dict[type, tuple[Any, str]] = {
    bool: (int | None, "True or False"),
    int: (int, "a whole number"),
    float: (Real, "a number"),
    str: (str, "text"),
    NoneType: (NoneType, "None"),
}
LATEST_CLIP = 1e8  # seconds
# The fields of `Options` that apply to a live stream.
LIVE_OPTIONS = (
    *("language", "initial_prompt", "hotwords", "beam_size", "patience", "length_penalty", "suppress_tokens"),
    *("logprob_threshold", "no_speech_threshold", "prepend_punctuations", "append_punctuations"),
)
VIDEO_OPTIONS = ("start_timecode", "shots")  # of `WriterOptions`
MOST_SPEAKERS = 100
SPEAKER_OPTIONS = (
    *("diarize", "num_speakers", "min_speakers", "max_speakers"),
    *("voices", "speaker_embeddings", "speaker_names"),
)
CLIP_TRANSCRIBING = (
    *("language", "track", "initial_prompt", "hotwords", "beam_size", "verbatim"),
    *("diarize", "num_speakers", "min_speakers", "max_speakers", "voices", "speaker_names"),
)


def option(default: Any, help: str, least: float | None = None) -> Any:
    return field(default=default, metadata={"help": help, "least": least})


def option_names(*groups: type["OptionGroup"]) -> set[str]:
    return {entry.name for group in groups for entry in fields(group)}


@lru_cache(64)
def _rising(first: float, step: float | None) -> tuple[float, ...]:
    retries = int((1 - first) / step + 1e-6) if step and 0 <= first < 1 else 0
    return tuple(round(first + retry * (step or 0), 6) for retry in range(retries + 1))


def numbers(name: str, value: Any, kind: Callable[[Any], T]) -> list[T]:
    """Read a list from one number, a sequence of them, or text with commas."""
    listed = value.split(",") if isinstance(value, str) else [value] if isinstance(value, Real) else value
    try:
        return [kind(item) for item in (() if listed is None else listed) if item != ""]
    except (TypeError, ValueError, OverflowError):
        raise UsageError(f"{name} must be numbers, not {value!r}") from None


def _frozen(value: Any) -> Any:
    """Return plain Python values, with tuples for lists: options are compared, hashed and saved as JSON."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, PathLike):
        return fspath(value)
    is_list = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    return tuple(map(_frozen, value)) if is_list else value


def _broken_rule(entry: Field, value: Any) -> str | None:
    """Return the rule that the value breaks, or None. Lists of numbers are checked as they are read."""
    kinds, least = get_args(entry.type) or (entry.type,), entry.metadata["least"]
    if get_origin(entry.type) is Literal:
        return None if value in kinds else f"one of {', '.join(map(str, kinds))}"
    plain = [KINDS[kind] for kind in kinds if kind in KINDS]
    if len(plain) == len(kinds) and not any(isinstance(value, given) for given, _ in plain):
        return plain[0][1]
    if isinstance(value, float) and (isnan(value) or (value == inf and least is not None)):
        return "a finite number"
    return f"at least {least}" if least is not None and value is not None and value < least else None


_changed = lru_cache(maxsize=16)(replace)


@dataclass(frozen=True)
class OptionGroup:
    def __post_init__(self) -> None:
        for entry in fields(self):
            value = _frozen(getattr(self, entry.name))
            if rule := _broken_rule(entry, value):
                raise UsageError(f"{entry.name} must be {rule}, not {value!r}")
            object.__setattr__(self, entry.name, value)

    def changed(self, **changes: Any) -> Self:
        """Return `replace(self, **changes)`. Checking takes 0.1 ms, so the latest results are kept."""
        return cast(Self, _changed(self, **changes))

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """Take this group's options out of a mapping that may hold others too."""
        return cls(**{entry.name: values[entry.name] for entry in fields(cls) if entry.name in values})


@dataclass(frozen=True)
class ModelOptions(OptionGroup):
    """Which model runs, and where."""

    model: str = option(
        "turbo",
        "tiny, base, small, turbo, large-v3 or another size; parakeet; a Hugging Face id[@revision]; "
        "a folder; or a .pt file",
    )
    model_dir: str | None = option(None, "where models are kept, instead of the user's cache")
    device: str = option("auto", "auto, cpu, cuda or cuda:N")
    precision: Literal["fast", "full"] = option(
        "fast", "fast is int8 on a CPU, and float16 or float8 on a GPU; full is float32"
    )
    threads: int = option(0, "CPU threads; 0 uses every core, within any CPU quota", least=0)
    batch_size: int | None = option(None, "windows in a batch; by default, what suits the device", least=1)
    speaker_model: str | None = option(
        None, "a folder that holds the speaker model; by default WORDCLOCK_SPEAKER_MODEL, or a download"
    )


@dataclass(frozen=True)
class Options(OptionGroup):
    """How a recording is transcribed and timed."""

    task: Literal["transcribe", "translate"] = option(
        "transcribe", "translate gives English text; turbo cannot"
    )
    language: str | None = option(
        None, "such as de, de-AT or German, or several with commas; detected by default"
    )
    track: str | int | None = option(None, "the audio track, by number from 1 or by language")
    split_channels: bool = option(False, "take each channel as one speaker")
    clip_timestamps: str | tuple[float, ...] = option(
        "0", "start,end,start,... in seconds: the parts to transcribe"
    )
    chunk_length_s: float | None = option(None, "cut fixed windows of this length, not at pauses", least=1)
    stride_length_s: tuple[float, float] | None = option(
        None, "seconds of context at the left and right of a fixed window; a sixth of it by default"
    )

    diarize: bool = option(False, "find who speaks when; a number of speakers, or voices, implies it")
    num_speakers: int | None = option(None, "how many people speak; found by default", least=1)
    min_speakers: int | None = option(None, "the fewest people who speak", least=1)
    max_speakers: int | None = option(None, "the most people who speak", least=1)
    voices: str | None = option(None, "a folder of recordings, in which Ann.wav names that voice")
    speaker_embeddings: bool = option(False, "put each speaker's embedding in the JSON")
    speaker_names: str | tuple[str, ...] | None = option(
        None, "names with commas, in the order of first speaking, or as SPEAKER_01=Ann"
    )

    initial_prompt: str | None = option(None, "text that the first window is taken to follow")
    carry_initial_prompt: bool = option(False, "give the initial prompt to every window")
    hotwords: str | None = option(None, "names and terms to expect, in every window")
    condition_on_previous_text: bool = option(False, "decode windows in order, each after the text so far")

    temperature: float | tuple[float, ...] = option(0.0, "the first temperature, or all of them in order")
    temperature_increment_on_fallback: float | None = option(
        0.2, "what each retry adds to the temperature, up to 1; None turns retries off", least=0.01
    )
    best_of: int | None = option(5, "samples drawn at a temperature above 0", least=1)
    beam_size: int | None = option(None, "beams at temperature 0; greedy by default", least=1)
    patience: float | None = option(
        None, "beam search ends at beam_size x patience finished texts", least=0.1
    )
    length_penalty: float | None = option(None, "alpha of the length penalty; by default, the mean", least=0)
    suppress_tokens: str | tuple[int, ...] | None = option(
        "-1", "token ids never to choose, with commas; -1 stands for symbols that are not speech"
    )
    suppress_blank: bool = option(True, "never begin a window with a space or the end of the text")
    without_timestamps: bool = option(False, "decode without timestamp tokens")
    max_initial_timestamp: float | None = option(1.0, "the latest first timestamp of a window", least=0)
    sample_len: int | None = option(None, "the most tokens in one decoding; 224 by default", least=4)
    seed: int = option(0, "the seed of sampling", least=0)
    fp16: bool = option(True, "on the command line, False asks a GPU for full precision")

    compression_ratio_threshold: float | None = option(2.4, "retry text that compresses better than this")
    logprob_threshold: float | None = option(-1.0, "retry text whose mean log probability is below this")
    no_speech_threshold: float | None = option(
        0.6, "drop improbable text when no-speech is likelier than this"
    )
    hallucination_silence_threshold: float | None = option(
        None, "drop doubtful segments between silences longer than this many seconds", least=0
    )

    word_timestamps: bool = option(True, "time every word; False gives segment times only")
    verbatim: bool = option(False, 'keep fillers such as "um", marked, and words that are said twice')
    phones: bool = option(False, "time each word's phones, in the JSON and the TextGrid")
    aligner: Literal["precise", "classic"] = option("precise", "classic gives openai-whisper's word times")
    alignment_heads: str | tuple[tuple[int, int], ...] | None = option(
        None, "layer:head pairs, with commas, to align with"
    )
    medfilt_width: int = option(7, "the classic aligner's median filter, an odd number of frames", least=1)
    qk_scale: float = option(1.0, "the classic aligner's factor on attention logits", least=0)
    prepend_punctuations: str = option("\"'“¿([{-", "marks that join the next word")
    append_punctuations: str = option("\"'.。,，!！?？:：”)]}、", "marks that join the word before")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.medfilt_width % 2 == 0:
            raise UsageError(f"medfilt_width must be odd, not {self.medfilt_width}")
        if not self.temperatures or not all(0 <= each < inf for each in self.temperatures):
            raise UsageError(f"temperature must be a finite number from 0 up, not {self.temperature}")
        if self.patience is not None and self.beam_size is None:
            raise UsageError("patience needs a beam_size")
        if self.task == "translate" and (self.verbatim or self.phones):
            raise UsageError("the words of a translation were never spoken, so it has no verbatim or phones")
        if self.phones and (self.aligner == "classic" or not self.word_timestamps):
            raise UsageError("phones needs word_timestamps and the precise aligner")
        if self.length_penalty is not None and self.length_penalty > 1:
            raise UsageError(f"length_penalty must be between 0 and 1, not {self.length_penalty}")
        if any(
            (self.num_speakers, self.min_speakers, self.max_speakers, self.voices, self.speaker_embeddings)
        ):
            object.__setattr__(self, "diarize", True)
        # Reading these is what checks them, so that a slip never costs a download.
        language_codes(self.language)
        _ = self.clips, self.fixed_windows, self.head_pairs, self.suppressed, self.speaker_bounds, self.names

    def check_speaker_sources(self, has_turns: bool = False) -> None:
        """Refuse a transcription that has two sources of speakers, or names for them and no source."""
        given = {"speakers": has_turns, "split_channels": self.split_channels, "diarize": self.diarize}
        sources = [name for name in given if given[name]]
        if sources[1:]:
            raise UsageError(f"{sources[0]} and {sources[1]} both say who speaks; give one of them")
        if self.names and not sources:
            raise UsageError("speaker_names needs diarize, split_channels or speakers to say who speaks")

    @property
    def speaker_bounds(self) -> tuple[int, int]:
        """The fewest speakers and the most."""
        least = max(self.num_speakers or 1, self.min_speakers or 1)
        most = min(self.num_speakers or MOST_SPEAKERS, self.max_speakers or MOST_SPEAKERS, MOST_SPEAKERS)
        if least > MOST_SPEAKERS:
            raise UsageError(f"at most {MOST_SPEAKERS} speakers can be told apart, not {least}")
        if least > most:
            raise UsageError(f"there cannot be at least {least} speakers and at most {most}")
        return least, most

    @property
    def names(self) -> list[str]:
        """The entries of `speaker_names`."""
        given = self.speaker_names or ()
        listed = given.split(",") if isinstance(given, str) else given
        if not isinstance(listed, list | tuple) or not all(
            isinstance(name, str) and all(map(str.strip, name.split("=", 1))) for name in listed
        ):
            raise UsageError(f"speaker_names must be names such as Ann,Bob, not {given!r}")
        return [name.strip() for name in listed]

    @property
    def temperatures(self) -> tuple[float, ...]:
        """The temperature of the first try, then of each retry."""
        if not isinstance(self.temperature, Real):
            return tuple(numbers("temperature", self.temperature, float))
        return _rising(float(self.temperature), self.temperature_increment_on_fallback)

    @property
    def clips(self) -> list[tuple[float, float]]:
        """The parts to transcribe, in order."""
        edges = numbers("clip_timestamps", self.clip_timestamps, float) or [0.0]
        if not all(a <= b for a, b in pairwise([0, *edges])) or edges[::2][-1] > LATEST_CLIP:
            raise UsageError(f"clip_timestamps must be seconds that rise from 0, not {self.clip_timestamps}")
        ends = [end if end <= LATEST_CLIP else inf for end in [*edges[1::2], inf]]
        # A start is rounded to 10 ms, and must not pass its end.
        return [(start, end) for start, end in zip(edges[::2], ends, strict=False) if end - start >= 0.01]

    @property
    def fixed_windows(self) -> tuple[float, float, float] | None:
        """Length, left context and right context, if windows are not to be cut at pauses."""
        if self.chunk_length_s is None and self.stride_length_s is None:
            return None
        length = self.chunk_length_s or 30
        strides = numbers("stride_length_s", self.stride_length_s, float) or [length / 6]
        left, right = strides[0], strides[-1]
        if length > 30:
            raise UsageError(f"chunk_length_s must be at most 30, not {length}")
        if not (left >= 0 and right >= 0 and left + right <= length - 0.5):
            raise UsageError(f"stride_length_s {left} and {right} do not fit in a window of {length} s")
        return length, left, right

    @property
    def head_pairs(self) -> list[tuple[int, int]] | None:
        heads = self.alignment_heads
        listed = [pair.split(":") for pair in heads.split(",")] if isinstance(heads, str) else heads or ()
        listed = [listed] if isinstance(listed, Real) else listed
        pairs = [numbers("alignment_heads", pair, int) for pair in listed]
        if any(len(pair) != 2 for pair in pairs):
            raise UsageError(f"alignment_heads must be pairs such as 3:1,4:2, not {heads}")
        return [(layer, head) for layer, head in pairs] or None

    @property
    def suppressed(self) -> list[int]:
        return numbers("suppress_tokens", self.suppress_tokens, int)


@dataclass(frozen=True)
class WriterOptions(OptionGroup):
    """How a transcript is laid out in subtitles and documents."""

    style: Literal["default", "netflix", "bbc", "vertical", "social"] = option(
        "default", "the house style of cues"
    )
    fps: str | float | None = option(
        None, "snap cues to frames at this rate, such as 25, 23.976 or 30000/1001; auto takes the video's"
    )
    start_timecode: str | None = option(
        None, "count times from a timecode, such as 10:00:00:00; auto takes the recording's own"
    )
    shots: bool | tuple[float, ...] = option(False, "snap cues to the video's shot changes, as Netflix asks")
    max_line_width: int | None = option(None, "the most characters on a line", least=1)
    max_line_count: int | None = option(None, "the most lines in a cue", least=1)
    max_words_per_line: int | None = option(None, "the most words in a cue", least=1)
    speaker_labels: bool | None = option(
        None, "name the speakers in srt, lrc and tsv (by default, if diarized), and in md and docx"
    )
    highlight_words: bool = option(False, "mark each word as it is spoken (srt, vtt, ass)")
    inline_timestamps: bool = option(False, "put each word's time inside the cue (vtt, lrc)")
    timestamps: bool = option(False, "begin each paragraph with its time (md, docx)")

    font: str = option("Arial", "the name of the captions' font (ass, burn), or for burn its file")
    font_size: int | None = option(None, "in pixels, where the picture's shorter side is 1080", least=8)
    color: str = option("white", "of the text, as #RRGGBB or a name")
    highlight_color: str = option("gold", "of the word that is being spoken")
    outline_color: str = option("black", "of the line around the letters")
    position: Literal["bottom", "middle", "top"] = option("bottom", "where in the picture captions stand")
    margin: int | None = option(
        None, "the captions' distance from the bottom or the top, in the pixels of font_size", least=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = (
            self.frame_rate,
            self.shot_times,
            rgb(self.color),
            rgb(self.highlight_color),
            rgb(self.outline_color),
        )
        if self.timecode and self.frame_rate:
            _ = self.start_ms

    @property
    def needs_recording(self) -> bool:
        """Whether an option asks for something that only the recording can tell."""
        return self.shots is True or "auto" in (self.fps, self.start_timecode)

    def without_recording(self) -> Self:
        """Return these options, for a command that has no video to ask."""
        if self.needs_recording:
            raise UsageError("there is no video here to take a frame rate from; give fps as a number")
        return self

    @property
    def shot_times(self) -> list[float]:
        """The shot changes in seconds, once they have been found or if they were given."""
        return [] if isinstance(self.shots, bool) else numbers("shots", self.shots, float)

    @property
    def timecode(self) -> Timecode | None:
        try:
            return None if self.start_timecode in (None, "auto") else Timecode.parse(str(self.start_timecode))
        except ValueError as error:
            raise UsageError(f"start_timecode: {error}") from None

    @property
    def start_ms(self) -> int:
        """The time of the start timecode's frame, counted from 00:00:00:00."""
        timecode, rate = self.timecode or Timecode(0), self.frame_rate
        if not rate and (timecode.frames or timecode.is_drop_frame):
            raise UsageError(f"the timecode {timecode} counts frames, so it needs fps")
        try:
            return round(1000 * timecode.frame(rate) / rate) if rate else 1000 * timecode.seconds
        except ValueError as error:
            raise UsageError(str(error)) from None

    @property
    def frame_rate(self) -> Fraction | None:
        """The exact rate: 23.976, 29.97 and their kin stand for a whole rate times 1000/1001."""
        if self.fps in (None, "auto"):
            return None
        try:
            rate = Fraction(str(self.fps))
        except (ValueError, ZeroDivisionError):
            rate = Fraction(0)
        if not 1 <= rate <= 1000:
            raise UsageError(f"fps must be a rate from 1 to 1000, such as 25 or 30000/1001, not {self.fps!r}")
        television = Fraction(round(rate) * 1000, 1001)
        return television if rate.denominator > 1 and abs(rate - television) < 0.005 else rate


@dataclass(frozen=True)
class CutOptions(OptionGroup):
    """What is cut."""

    fillers: bool = option(False, 'remove "um" and its kin')
    max_pause: float | None = option(None, "shorten longer pauses to this many seconds", least=0)
    timeline_only: bool = option(False, "write the timeline that -f names, and no media")
    dry_run: bool = option(False, "list what would go, and write nothing")


@dataclass(frozen=True)
class EncoderOptions(OptionGroup):
    """How a picture is encoded."""

    crf: float = option(18, "the quality, from 0 to 51; lower is better and larger", least=0)
    preset: Literal["ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower"] = (
        option("veryfast", "a slower one makes a smaller file")
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.crf > 51:
            raise UsageError(f"crf must be at most 51, not {self.crf:g}")


@dataclass(frozen=True)
class ClipOptions(OptionGroup):
    """How recordings are cut into the clips of a data set."""

    min_seconds: float = option(1.0, "the shortest clip", least=0)
    max_seconds: float = option(15.0, "the longest clip", least=0.1)
    min_score: float = option(0.7, "leave out clips that score less, from 0 to 1", least=0)
    audio_format: Literal["wav", "flac", "mp3", "opus"] = option("wav", "wav and flac have 16 bits")
    sample_rate: int | None = option(None, "in Hz; by default, the recording's own", least=8000)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_seconds >= self.max_seconds:
            raise UsageError(f"min_seconds must be under max_seconds, {self.max_seconds:g}")
        if self.min_score > 1:
            raise UsageError(f"min_score must be between 0 and 1, not {self.min_score}")
        if (self.sample_rate or 0) > 192_000:
            raise UsageError(f"sample_rate must be at most 192000, not {self.sample_rate}")
