"""The published Whisper checkpoints, by their short names."""

_SIZES = [f"{size}{suffix}" for size in ("tiny", "base", "small", "medium") for suffix in (".en", "")]
MODELS = {size: f"openai/whisper-{size}" for size in _SIZES} | {
    "large-v1": "openai/whisper-large",
    "large-v2": "openai/whisper-large-v2",
    "large-v3": "openai/whisper-large-v3",
    "large": "openai/whisper-large-v3",
    "large-v3-turbo": "openai/whisper-large-v3-turbo",
    "turbo": "openai/whisper-large-v3-turbo",
}
