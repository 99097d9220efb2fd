"""Which of a file's audio tracks to transcribe."""

import logging
from collections.abc import Sequence

from av.audio.stream import AudioStream
from av.stream import Disposition

from wordclock.errors import InputError
from wordclock.text.languages import language_code

log = logging.getLogger("wordclock")


def chosen_track(
    name: str, tracks: Sequence[AudioStream], wanted: str | None, quietly: bool = False
) -> AudioStream:
    """Return the track with the wanted number or language; among several, a player's default."""
    labels = {track.index: _label(number, track) for number, track in enumerate(tracks, 1)}
    fitting = [track for number, track in enumerate(tracks, 1) if _fits(number, track, wanted)]
    if not fitting:
        raise InputError(f"{name}: it has no audio track {wanted}, only {', '.join(labels.values())}")
    track = max(fitting, key=lambda t: (t.codec_context is not None, Disposition.default in t.disposition))
    if track.codec_context is None:
        raise InputError(f"{name}: there is no decoder for audio track {labels[track.index]}")
    if len(fitting) > 1 and not quietly:
        others = ", ".join(label for index, label in labels.items() if index != track.index)
        log.info("%s: using audio track %s; --track can pick %s", name, labels[track.index], others)
    return track


def _label(number: int, track: AudioStream) -> str:
    details = [text for text in (track.language, track.metadata.get("title")) if text and text != "und"]
    return f"{number} ({', '.join(details)})" if details else str(number)


def _fits(number: int, track: AudioStream, wanted: str | None) -> bool:
    return wanted is None or _short(wanted) in (str(number), _short(track.language or "und"))


def _short(language: str) -> str:
    return language_code(language) or language.lower().split("-")[0]
