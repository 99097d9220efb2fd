"""Recordings that have a text but no phone times yet: speech in many languages, and song."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import soundfile

from training.recordings import Phone, Recording
from wordclock.options import Options
from wordclock.text.words import split_text
from wordclock.timing.forced.g2p import said_characters, sounds_of
from wordclock.timing.forced.phones import PHONES, UNKNOWN

FOLDERS = {"world": "common-voice/*", "song": "singing/a-cappella"}
SLACK = 0.03  # seconds by which a word may lie outside the times that it came with


class Text(NamedTuple):
    recording: Recording
    language: str
    spans: list[tuple[float, float]]  # within which each word lies


def texts(data: Path, kind: str) -> Iterator[Text]:
    for note in sorted(data.glob(f"{FOLDERS[kind]}/*.json")):
        facts = json.loads(note.read_text())
        [sound] = (path for path in note.parent.glob(f"{note.stem}.*") if path != note)
        language, seconds = facts["language"], soundfile.info(sound).duration
        if timed := facts.get("words"):
            words, spans = [w["word"] for w in timed], [(w["start"] - SLACK, w["end"] + SLACK) for w in timed]
        else:
            written = facts["text"] if language == "zh" else split_text(facts["text"], language, Options())
            words = [word for word in written if said_characters(word)]
            spans = [(0.0, seconds)] * len(words)
        recording = Recording(str(sound.relative_to(data)), facts["speaker"], 0, seconds, words, [])
        yield Text(recording, language, spans)


def untimed_phones(text: Text) -> list[Phone]:
    """Return the phones, each with its word's span, or none if G2P does not know them all."""
    if taught := text.recording.phones:  # the teacher chose among a word's pronunciations
        return [phone._replace(start=0, end=text.recording.end) for phone in taught]
    sounds = [sounds_of(said_characters(word), text.language)[0] for word in text.recording.words]
    if not sounds or max(map(max, sounds)) >= UNKNOWN:
        return []
    return [Phone(PHONES[sound], word, *text.spans[word]) for word, own in enumerate(sounds) for sound in own]
