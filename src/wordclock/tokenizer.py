"""Whisper's languages, under openai-whisper's names."""

from wordclock.text.languages import CODES, LANGUAGES

__all__ = ["LANGUAGES", "TO_LANGUAGE_CODE"]

TO_LANGUAGE_CODE = {name: code for name, code in CODES.items() if name != code or name == LANGUAGES[code]}
