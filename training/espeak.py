"""eSpeak NG's library, for the pronunciations and the synthetic speech that training learns from."""

import ctypes
import ctypes.util
from functools import cache

SYNCHRONOUS, IPA_EVENTS = 2, 3
UTF8, IN_IPA = 1, 2
VOICES = {"en": "en-us", "no": "nb", "pt": "pt-br", "es": "es-419"}  # where the code will not do


@cache
def library() -> tuple[ctypes.CDLL, int]:
    """Return the library and its sample rate."""
    espeak = ctypes.CDLL(ctypes.util.find_library("espeak-ng"))
    espeak.espeak_TextToPhonemes.restype = ctypes.c_char_p
    return espeak, espeak.espeak_Initialize(SYNCHRONOUS, 0, None, IPA_EVENTS)


def in_ipa(words: list[str], language: str) -> list[str]:
    espeak, _ = library()
    espeak.espeak_SetVoiceByName(VOICES.get(language, language).encode())
    texts = (ctypes.c_char_p(word.encode()) for word in words)
    return [espeak.espeak_TextToPhonemes(ctypes.byref(text), UTF8, IN_IPA).decode() for text in texts]
