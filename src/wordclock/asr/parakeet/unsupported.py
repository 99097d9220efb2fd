"""The options that Parakeet cannot honour."""

from wordclock.errors import UsageError
from wordclock.options import Options

DEFAULTS = Options()
# These steer Whisper's decoder. They pass when they are at their default or turned off.
DECODER_OPTIONS = (
    "initial_prompt condition_on_previous_text length_penalty suppress_tokens max_initial_timestamp "
    "sample_len compression_ratio_threshold logprob_threshold no_speech_threshold alignment_heads"
)


def check_options(name: str, options: Options) -> None:
    if options.task == "translate":
        raise UsageError(f"{name} does not translate; use a model such as large-v3, medium or small")
    refused = [
        *(each for each in DECODER_OPTIONS.split() if is_set(options, each)),
        *["a temperature above 0"] * (options.temperatures[0] > 0),
        *["beam_size"] * ((options.beam_size or 1) > 1),
        *["the classic aligner"] * (options.aligner == "classic"),
    ]
    if refused:
        hint = "give names and terms as hotwords, or " if refused[0] == "initial_prompt" else ""
        raise UsageError(f"{name} does not take {refused[0]}; {hint}use a model such as turbo")


def is_set(options: Options, name: str) -> bool:
    value = getattr(options, name)
    return value not in (getattr(DEFAULTS, name), None, "", (), (-1,))
