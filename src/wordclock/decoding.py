"""openai-whisper's `decoding` module."""

from wordclock.compat.decoding import DecodingOptions, DecodingResult, decode, detect_language

__all__ = ["DecodingOptions", "DecodingResult", "decode", "detect_language"]
