"""Separate what is said in a script from what is only written there."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from wordclock.text.labels import Label, find_labels
from wordclock.text.notes import SCENE, Extent, blanked, find_furniture, find_notes

ODD_SPACES = re.compile("[\xa0\u2000-\u200b\u200e\u200f\u202f\u3000\ufeff]")  # as web pages have them


class Aside(NamedTuple):
    start: int  # in characters
    stop: int
    role: str  # "label", "note" or "repeat"
    speaker: str | None = None


def find_asides(text: str, in_cues: bool = False) -> list[Aside]:
    """Return the labels and notes, in order and apart. The text of cues has no page furniture."""
    text = ODD_SPACES.sub(" ", text)
    furniture = [] if in_cues else list(find_furniture(text))
    is_screenplay = not in_cues and SCENE.search(text) is not None
    labels = find_labels(blanked(text, furniture), is_screenplay, in_cues)
    spans = [(label.start, label.stop) for label in labels]
    notes = [*furniture, *find_notes(blanked(text, spans), bool(labels) or in_cues)]
    if is_screenplay and any(label.form == "alone" for label in labels):
        notes += _action_lines(text, labels)
    asides = [Aside(label.start, label.stop, "label", label.name) for label in labels]
    return apart(asides + [Aside(start, stop, "note") for start, stop in notes])


def apart(asides: list[Aside]) -> list[Aside]:
    """Sort the asides, and shorten or drop those that overlap an earlier one."""
    kept: list[Aside] = []
    for aside in sorted(asides, key=lambda aside: (aside.start, -aside.stop)):
        start = max(aside.start, kept[-1].stop if kept else 0)
        if start < aside.stop:
            kept.append(aside._replace(start=start))
    return kept


def _action_lines(text: str, labels: list[Label]) -> Iterator[Extent]:
    """Yield the paragraphs of a screenplay that stand under no character's name."""
    waiting, is_speech_due = labels[::-1], False
    for paragraph in re.finditer(r"\S(?:[^\n]|\n(?![^\S\n]*(?:\n|$)))*", text):
        own = []
        while waiting and waiting[-1].start < paragraph.end():
            own.append(waiting.pop())
        if not is_speech_due:
            yield paragraph.start(), own[0].start if own else paragraph.end()
        rest = text[own[-1].stop if own else paragraph.start() : paragraph.end()]
        is_speech_due = bool(own or is_speech_due) and re.fullmatch(r"\s*(?:\(.*\))?\s*", rest) is not None
