"""openai-whisper's `audio` module."""

from wordclock.compat.audio import *  # noqa: F403
