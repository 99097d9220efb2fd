"""openai-whisper's `utils` module."""

from wordclock.formats import get_writer
from wordclock.formats.stamps import format_timestamp

__all__ = ["format_timestamp", "get_writer"]
