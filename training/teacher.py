"""Phone times for real speech, model-labelled by PocketSphinx."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pocketsphinx import Decoder

from training.ipa import nearest_phones
from training.landmarks import sharpen
from training.recordings import Phone, Recording, read_sound, stretch
from wordclock.backends.base import Floats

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
                path, phones = str(sound.relative_to(data)), sharpen(speech, phones)
                yield Recording(path, facts["speaker"], part["start"], part["end"], words, phones)


def plain_words(text: str) -> list[str]:
    kept = "".join(sign if sign.isalpha() or sign == "'" else " " for sign in text.lower().replace("’", "'"))
    return [word.strip("'") for word in kept.split() if word.strip("'")]


def align_phones(decoder: Decoder, samples: Floats, words: list[str]) -> list[Phone]:
    """Return the words' timed phones, or none if the text does not fit the sound."""
    for word in words:
        if decoder.lookup_word(word) is None:
            ipa = subprocess.check_output(["espeak-ng", "-q", "--ipa", "-v", "en-us", word], text=True)
            decoder.add_word(word, " ".join(nearest_phones(ipa)))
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
                phones.append(Phone(phone.name, count, round(start, 4), round(end, 4)))
            count += 1
    return phones if count == len(words) else []


def _decode(decoder: Decoder, pcm: bytes) -> None:
    decoder.start_utt()
    decoder.process_raw(pcm, full_utt=True)
    decoder.end_utt()
