"""Every option once, with its type, default and help. The command line, Python and the server read these."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self, get_args, get_origin

from wordclock.errors import UsageError


def option(default: Any, help: str, least: float | None = None) -> Any:
    return field(default=default, metadata={"help": help, "least": least})


@dataclass(frozen=True)
class OptionGroup:
    def __post_init__(self) -> None:
        for entry in fields(self):
            value, least = getattr(self, entry.name), entry.metadata["least"]
            if get_origin(entry.type) is Literal and value not in get_args(entry.type):
                choices = ", ".join(get_args(entry.type))
                raise UsageError(f"{entry.name} must be one of {choices}, not {value!r}")
            if least is not None and value is not None and not value >= least:
                raise UsageError(f"{entry.name} must be at least {least}, not {value}")

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """This group's options out of a mapping that may hold others too."""
        return cls(**{entry.name: values[entry.name] for entry in fields(cls) if entry.name in values})


@dataclass(frozen=True)
class ModelOptions(OptionGroup):
    """Which model runs, and where."""

    model: str = option("turbo", "a size name, a Hugging Face id or a folder")
    model_dir: str | None = option(None, "where models are kept, instead of the user's cache")
    device: str = option("auto", "auto, cpu, cuda or cuda:N")
    precision: Literal["fast", "full"] = option(
        "fast", "fast is int8 on a CPU and float16 on a GPU; full is float32"
    )
    threads: int = option(0, "CPU threads; 0 uses every core", least=0)
    batch_size: int | None = option(None, "windows heard at once; by default, what suits the device", least=1)


@dataclass(frozen=True)
class Options(OptionGroup):
    """How a recording is transcribed and timed."""

    task: Literal["transcribe", "translate"] = option("transcribe", "translate gives English text")
    language: str | None = option(None, "a code or name, or several with commas; detected by default")
    track: str | None = option(None, "the audio track, by number from 1 or by language")
    split_channels: bool = option(False, "take each channel as one speaker")
    clip_timestamps: str | tuple[float, ...] = option("0", "start,end,start,... in seconds: the parts to hear")
    chunk_length_s: float | None = option(None, "cut fixed windows of this length, not at pauses", least=1)
    stride_length_s: tuple[float, float] | None = option(
        None, "seconds of context at the left and right of a fixed window; a sixth of it by default"
    )

    initial_prompt: str | None = option(None, "text that the first window is taken to follow")
    carry_initial_prompt: bool = option(False, "give the initial prompt to every window")
    hotwords: str | None = option(None, "names and terms to expect, in every window")
    condition_on_previous_text: bool = option(False, "decode windows in order, each after the text so far")

    temperature: float | tuple[float, ...] = option(0.0, "the first temperature, or all of them in order")
    temperature_increment_on_fallback: float | None = option(
        0.2, "how much warmer each retry is, up to 1; None turns retries off", least=0.01
    )
    best_of: int | None = option(5, "samples drawn at a temperature above 0", least=1)
    beam_size: int | None = option(None, "beams at temperature 0; greedy by default", least=1)
    patience: float | None = option(None, "beam search ends at beam_size x patience finished texts", least=0.1)
    length_penalty: float | None = option(None, "alpha of the length penalty; by default, the mean", least=0)
    suppress_tokens: str | tuple[int, ...] | None = option(
        "-1", "token ids never to choose, with commas; -1 stands for symbols that are not speech"
    )
    suppress_blank: bool = option(True, "never begin a window with a space or the end of the text")
    without_timestamps: bool = option(False, "decode without timestamp tokens")
    max_initial_timestamp: float | None = option(1.0, "the latest first timestamp of a window", least=0)
    sample_len: int | None = option(None, "the most tokens in one decoding; 224 by default", least=4)
    seed: int = option(0, "the seed of sampling", least=0)
    fp16: bool = option(True, "accepted for openai-whisper's sake; see precision")

    compression_ratio_threshold: float | None = option(2.4, "retry text that compresses better than this")
    logprob_threshold: float | None = option(-1.0, "retry text whose mean log probability is below this")
    no_speech_threshold: float | None = option(0.6, "drop improbable text when no-speech is likelier than this")
    hallucination_silence_threshold: float | None = option(
        None, "drop doubtful segments between silences longer than this many seconds", least=0
    )

    word_timestamps: bool = option(True, "time every word; False gives segment times only")
    aligner: Literal["precise", "classic"] = option("precise", "classic gives openai-whisper's word times")
    alignment_heads: str | tuple[tuple[int, int], ...] | None = option(
        None, "layer:head pairs, with commas, to align with"
    )
    medfilt_width: int = option(7, "the classic aligner's median filter, an odd number of frames", least=1)
    qk_scale: float = option(1.0, "the classic aligner's factor on attention logits", least=0)
    prepend_punctuations: str = option("\"'“¿([{-", "marks that join the next word")
    append_punctuations: str = option("\"'.。,，!！?？:：”)]}、", "marks that join the word before")


@dataclass(frozen=True)
class WriterOptions(OptionGroup):
    """How a transcript is laid out in subtitles."""

    style: Literal["default", "netflix", "bbc", "vertical"] = option("default", "the house style of cues")
    fps: str | None = option(None, "snap cues to frames at this rate, such as 25, 23.976 or 30000/1001")
    max_line_width: int | None = option(None, "the most characters on a line", least=1)
    max_line_count: int | None = option(None, "the most lines in a cue", least=1)
    max_words_per_line: int | None = option(None, "the most words in a cue", least=1)
    highlight_words: bool = option(False, "mark each word as it is spoken (srt, vtt, ass)")
    inline_timestamps: bool = option(False, "put each word's time inside the cue (vtt, lrc)")
