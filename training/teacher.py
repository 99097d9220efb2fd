"""Phone times for real speech, model-labelled by PocketSphinx."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pocketsphinx import Decoder

from training.espeak import in_ipa
from training.ipa import FROM_ARPABET, nearest_phones
from training.recordings import Phone, Recording, read_sound, stretch
from wordclock.backends.base import Floats

TO_ARPABET = {phone: name for name, phone in FROM_ARPABET.items()}
FOLDERS = ("many-speakers", "chapters")
# Its frame t covers 25.6 ms from t * 10 ms, so the border between two frames' centres lies this much later.
FRAME_BORDER = 0.0256 / 2 - 0.005


def label_speech(data: Path) -> Iterator[Recording]:
    decoder = Decoder(lm=None, bestpath=False, loglevel="FATAL")
    for note in sorted(path for folder in FOLDERS for path in (data / folder).glob("*.json")):
        facts, sound = json.loads(note.read_text()), note.with_suffix(".opus")
        samples = read_sound(sound)
        for part in facts.get("segments") or [{"start": 0, "end": facts["duration"], "text": facts["text"]}]:
            words = plain_words(part["text"])
            speech = stretch(samples, part["start"], part["end"])
            if phones := align_phones(decoder, speech, words):
                path = str(sound.relative_to(data))
                yield Recording(path, facts["speaker"], part["start"], part["end"], words, phones)


def plain_words(text: str) -> list[str]:
    kept = "".join(sign if sign.isalpha() or sign == "'" else " " for sign in text.lower().replace("’", "'"))
    return [word.strip("'") for word in kept.split() if word.strip("'")]


def align_phones(decoder: Decoder, samples: Floats, words: list[str]) -> list[Phone]:
    """Return the words' timed phones, or none if the text does not fit the sound."""
    for word in words:
        if decoder.lookup_word(word) is None:
            names = nearest_phones(in_ipa([word], "en")[0], "en")
            decoder.add_word(word, " ".join(TO_ARPABET[name] for name in names if name in TO_ARPABET))
    pcm = (samples / np.abs(samples).max() * 20_000).astype(np.int16).tobytes()
    try:
        decoder.set_align_text(" ".join(words))
        _decode(decoder, pcm)
        decoder.set_alignment()
        _decode(decoder, pcm)
    except RuntimeError:
        return []
    phones, count = [], 0
    for entry in decoder.get_alignment():
        if entry.name[0] not in "<[":
            for phone in entry:
                start, end = (
                    frame / 100 + FRAME_BORDER for frame in (phone.start, phone.start + phone.duration)
                )
                phones.append(Phone(FROM_ARPABET[phone.name], count, round(start, 4), round(end, 4)))
            count += 1
    return phones if count == len(words) else []


def _decode(decoder: Decoder, pcm: bytes) -> None:
    decoder.start_utt()
    decoder.process_raw(pcm, full_utt=True)
    decoder.end_utt()
