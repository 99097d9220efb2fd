"""What to tell someone who gives an unknown option, which is often another program's.

The names are those of faster-whisper, WhisperX, stable-ts, whisper.cpp and whisper-ctranslate2.
"""

from collections.abc import Collection
from difflib import get_close_matches

from wordclock.errors import UsageError

# Our option, with its value where that is settled, and their names for it. Short flags keep their dash.
RENAMED = {
    "model": "-m model_directory model_size_or_path",
    "language": "-l",
    "task translate": "-tr translate",
    "threads": "-t cpu_threads",
    "device cpu": "-ng no_gpu",
    "device cuda:N": "device_index",
    "precision": "compute_type",
    "model_dir": "download_root",
    "output_dir": "-of output output_file",
    "output_format txt": "-otxt output_txt",
    "output_format vtt": "-ovtt output_vtt",
    "output_format srt": "-osrt output_srt",
    "output_format lrc": "-olrc output_lrc",
    "output_format tsv": "-ocsv output_csv",
    "output_format json": "-oj -ojf output_json output_json_full pretty_json",
    "output_format html": "-pc -lc print_colors locate",
    "verbose False": "-np no_prints",
    "initial_prompt": "prompt prefix",
    "condition_on_previous_text": "-mc max_context",
    "beam_size": "-bs",
    "best_of": "-bo",
    "temperature": "-tp",
    "temperature_increment_on_fallback": "-tpi",
    "temperature_increment_on_fallback None": "-nf no_fallback",
    "compression_ratio_threshold": "-et entropy_thold",
    "logprob_threshold": "-lpt logprob_thold log_prob_threshold",
    "no_speech_threshold": "-nth no_speech_thold",
    "suppress_tokens": "-sns suppress_nst suppress_numerals",
    "sample_len": "max_new_tokens",
    "without_timestamps True": "-nt no_timestamps",
    "clip_timestamps": "-ot offset_t duration",
    "chunk_length_s": "chunk_size",
    "word_timestamps False": "no_align",
    "phones True": "return_char_alignments",
    "diarize True": "-tdrz tinydiarize",
    "split_channels True": "-di",
    "num_speakers": "speaker_num",
    "max_line_width": "-ml max_len max_chars",
    "style": "regroup segment_resolution",
    "highlight_words True": "-owts output_words word_level karaoke",
    "highlight_color": "tag",
    "font": "-fp font_path",
    "microphone": "live_input_device",
}
# What to do instead of an option that has no counterpart.
ADVICE = {
    "leave it out, since speech is always found first": (
        "vad vad_filter vad_parameters vad_method vad_onset vad_offset vad_threshold vad_onnx "
        "vad_min_speech_duration_ms vad_max_speech_duration_s vad_min_silence_duration_ms"
    ),
    "leave it out, since the aligner always fits words to their sound": (
        "-dtw -r dtw align_model interpolate_method refine suppress_silence suppress_word_ts min_word_dur"
    ),
    "leave it out, since windows are always batched": "batched num_workers processors",
    "leave it out, since the language is detected for each segment": (
        "multilingual language_detection_segments language_detection_threshold"
    ),
    "leave it out, since loops are found and decoded again": "repetition_penalty no_repeat_ngram_size",
    "leave it out, since a downloaded model is used offline": "local_files_only model_cache_only",
    "leave it out, since lines never break inside a word": "-sow split_on_word",
    "leave it out, since a terminal shows a progress bar": "print_progress",
    "give a function as progress": "log_progress",
    "leave it out, since a file in the way is kept as a .bak": "-y overwrite",
    "leave it out, since the engine is chosen for the device": (
        "-fa -fw -hw -mlx -dq flash_attn faster_whisper huggingface_whisper mlx_whisper dynamic_quantization"
    ),
    "name the recording without a flag": "file",
    "run wordclock align FILE TEXT": "-a align",
    "run wordclock live": "live_transcribe",
}
LIKENESS = 0.8  # difflib's ratio from which a name is taken for a slip; "langauge" has 0.875


def peer_hint(name: str, known: Collection[str], as_flag: bool) -> str | None:
    """Return what to do instead of another program's option, or None if it is none that applies here."""
    for ours, theirs in RENAMED.items():
        option, _, value = ours.partition(" ")
        if name in theirs.split() and option in known:
            return f"use {_written(option, value, as_flag)}"
    return next((advice for advice, theirs in ADVICE.items() if name in theirs.split()), None)


def spelling_hint(name: str, known: Collection[str], as_flag: bool) -> str | None:
    close = get_close_matches(name, list(known), n=1, cutoff=LIKENESS)
    return f"did you mean {_written(close[0], '', as_flag)}?" if close else None


def check_keywords(given: Collection[str], known: Collection[str]) -> None:
    """Refuse the unknown keywords of a Python call, each with any hint."""
    if unknown := sorted(set(given) - set(known)):
        raise UsageError(f"unknown option: {', '.join(_with_hint(name, known) for name in unknown)}")


def _with_hint(keyword: str, known: Collection[str]) -> str:
    hint = peer_hint(keyword, known, as_flag=False) or spelling_hint(keyword, known, as_flag=False)
    return f"{keyword} ({hint})" if hint else keyword


def _written(option: str, value: str, as_flag: bool) -> str:
    if as_flag:
        return f"--{option} {value}".removesuffix(" True").strip()
    literal = value if value in ("True", "False", "None") else f'"{value}"'
    return f"{option}={literal}" if value else option
