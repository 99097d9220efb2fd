"""Speech from eSpeak NG in many voices and accents, with the phone times that it reports."""

import ctypes
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import resample_poly

from training.espeak import VOICES, library
from training.ipa import nearest_phones
from training.landmarks import STOPS
from training.recordings import Phone, Recording
from wordclock.backends.base import Floats
from wordclock.transcript import SAMPLE_RATE

# Those with phones that English lacks come more often, since the first round has no other speech in them.
LANGUAGES = "en en en en fr fr fr de de es es ru ru pl pl it pt tr fi cs sv nl hi ro hu id el".split()  # noqa: SIM905
COMMON_WORDS, SENTENCE_WORDS = 3000, 12
VARIANTS = ["", "", "", *(f"+m{n}" for n in range(1, 8)), *(f"+f{n}" for n in range(1, 5)), "+whisper"]
WORD_EVENT, PHONE_EVENT = 1, 7
RATE_SETTING, PITCH_SETTING = 1, 3


class Event(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_int) for name in ("kind", "message", "place", "length", "milliseconds", "sample")),
        ("user", ctypes.c_void_p),
        ("name", ctypes.c_char * 8),
    ]


Listener = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.POINTER(Event))


def synthesise(
    dictionaries: Mapping[str, Mapping[str, str]], count: int, work: Path, random: np.random.Generator
) -> Iterator[Recording]:
    """Say sentences of random common words."""
    espeak, rate = library()
    ctypes.CDLL(None).srand(int(random.integers(2**31)))  # it seeds its breath noise from the clock
    (work / "synthetic").mkdir(exist_ok=True)
    common = {language: list(dictionaries[language])[:COMMON_WORDS] for language in LANGUAGES}
    for index, language in enumerate(random.choice(LANGUAGES, count).tolist()):
        words = [
            common[language][int(COMMON_WORDS**luck) - 1] for luck in random.uniform(0.2, 1, SENTENCE_WORDS)
        ]
        espeak.espeak_SetVoiceByName((VOICES.get(language, language) + random.choice(VARIANTS)).encode())
        espeak.espeak_SetParameter(RATE_SETTING, int(random.integers(120, 210)), 0)
        espeak.espeak_SetParameter(PITCH_SETTING, int(random.integers(25, 90)), 0)
        marks = random.choice(["", ",", "."], len(words), p=[0.86, 0.08, 0.06])
        samples, events = _speak(
            espeak, " ".join(word + mark for word, mark in zip(words, marks, strict=True))
        )
        samples = resample_poly(samples, SAMPLE_RATE, rate)
        path = f"synthetic/{index}.opus"
        soundfile.write(work / path, samples, SAMPLE_RATE, "OPUS", format="OGG", compression_level=0.9)
        phones = _phones(samples, events, language)
        yield Recording(path, "synthetic", 0, len(samples) / SAMPLE_RATE, [], phones)


def _speak(espeak: ctypes.CDLL, text: str) -> tuple[Floats, list[tuple[int, float, str]]]:
    samples: list[int] = []
    events = []

    def collect(sound: ctypes.Array, count: int, reported: ctypes.Array) -> int:
        samples.extend(sound[:count] if count else [])
        for event in reported:
            if not event.kind:
                break
            name = event.name.decode(errors="ignore") if event.kind == PHONE_EVENT else ""
            events.append((event.kind, event.milliseconds / 1000, name))
        return 0

    listener = Listener(collect)
    espeak.espeak_SetSynthCallback(listener)
    espeak.espeak_Synth(text.encode(), ctypes.c_size_t(len(text.encode()) + 1), 0, 1, 0, 1, None, None)
    return np.array(samples, np.float32) / 32768, events


def _phones(samples: Floats, events: list[tuple[int, float, str]], language: str) -> list[Phone]:
    sounding = np.flatnonzero(np.abs(samples) > 0.003) / SAMPLE_RATE
    reported = [event for event in events if event[0] == PHONE_EVENT]
    ends = iter([time for _, time, _ in reported[1:]] + [len(samples) / SAMPLE_RATE])
    phones: list[Phone] = []
    word = -1
    for kind, start, ipa in events:
        word += kind == WORD_EVENT
        if kind != PHONE_EVENT:
            continue
        audible = sounding[slice(*np.searchsorted(sounding, [start, next(ends)]))]
        if not (names := nearest_phones(ipa, language)) or len(audible) < 2:
            continue
        start = audible[0]
        # It reports a stop at its burst; within a phrase the closure belongs to the stop.
        if phones and start - phones[-1].end < (0.12 if names[0] in STOPS else 0.025):
            start = phones[-1].end
        borders = np.linspace(start, audible[-1], len(names) + 1).tolist()
        phones += [Phone(name, word, *borders[at : at + 2]) for at, name in enumerate(names)]
    return phones
