"""openai-whisper's `utils` module."""

from wordclock.compat.utils import *  # noqa: F403
