"""Choose how far the evidence lets cues move: each to its own speech, all by one fit, or not at all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wordclock.subtitles.repeated_cues import RepeatedText
from wordclock.timing.retime.cue_speech import Speech, SpeechFinder
from wordclock.timing.retime.drift import fit_drift, is_trusted
from wordclock.timing.retime.echoes import find_echoes
from wordclock.timing.retime.fitting import STAY, move_by_fit
from wordclock.timing.retime.moving import retime
from wordclock.timing.retime.onsets import Onsets
from wordclock.timing.retime.rhythm import Fit, Spans
from wordclock.timing.script.placing import Placement

FILE_SHARE = 0.2  # of the cues must match; fewer are names and numbers in a translation
COMPLETE_SHARE = 0.7  # of the cues match in a file that is a transcript of the recording
ECHO_SHARE = 0.1  # of the cues may echo a neighbour; with more, no cue's first word can be trusted
COMPLETE_ECHO_SHARE = 0.25  # the same in a complete file, whose repeats are mostly the speaker's own
NEAR = 7.0  # seconds from a cue to the speech of its words: the longest that another cue shows them first


class Cues(NamedTuple):
    """A file's cues in the order of their times."""

    spans: Spans
    words: Sequence[Sequence[str]]  # as they are shown
    places: Sequence[list[int]]  # of their sayable words, in the script
    repeats: Sequence[RepeatedText | None]


class NewTimes(NamedTuple):
    spans: Spans
    matched: list[bool]  # whether each cue's speech was found at its new time
    doubt: str | None  # about the whole file, if its text did not place it


def new_times(cues: Cues, placement: Placement) -> NewTimes:
    finder, echoes = SpeechFinder(placement), find_echoes(cues.spans, cues.places, cues.repeats, placement)
    found = {index: speech for index, own in enumerate(cues.places) if (speech := finder.speech(own))}
    found |= {index: found[index]._replace(unique=False) for index in echoes & found.keys()}
    # Cues with the same times, such as those of two languages, count once and move with the best match.
    worded = {tuple(span) for span, own in zip(cues.spans, cues.places, strict=True) if own}
    best = {tuple(cues.spans[index]): index for index in sorted(found, key=lambda i: (found[i].words, -i))}
    leading = {index: found[index] for index in sorted(best.values())}
    speech_seconds = sum(word["end"] - word["start"] for word in placement.recognized)
    is_all_speech = sum(speech.end - speech.start for speech in found.values()) > speech_seconds / 2
    if not is_all_speech and len(leading) <= FILE_SHARE * len(worded):
        return _by_fit(cues, placement, {}, 1.0)
    drift = fit_drift(cues.spans, leading, is_all_speech)
    is_complete = is_all_speech and len(leading) >= COMPLETE_SHARE * len(worded)
    most_echoes = (COMPLETE_ECHO_SHARE if is_complete else ECHO_SHARE) * len(worded)
    if not drift or len(echoes) > most_echoes or not is_trusted(drift, cues.spans, leading, is_complete):
        return _by_fit(cues, placement, found, drift.rate if drift else 1.0)
    spans, matched = retime(cues.spans, leading, drift)
    for index in found.keys() - leading.keys():
        matched[index] = _is_near(found[index], spans[index], 0)
    return NewTimes(spans, matched, None)


def _by_fit(cues: Cues, placement: Placement, found: dict[int, Speech], rate: float) -> NewTimes:
    """Move the cues by the pauses, and by their words too if some were `found`."""
    has_words = [bool(own or repeat) for own, repeat in zip(cues.places, cues.repeats, strict=True)]
    if not placement.recognized or not any(has_words):
        doubt = "there is no speech to time the cues by, so they keep their times"
        return NewTimes(cues.spans.clip(0), [False] * len(has_words), doubt)
    words = np.array([(word["start"], word["end"]) for word in placement.recognized])
    openings = {index: speech.start for index, speech in found.items()}
    onsets = Onsets.find(cues.words, placement.recognized, openings) if found else None
    spans, stretches = move_by_fit(cues.spans, words, has_words, onsets, rate)
    if 2 * sum(_is_near(speech, spans[index], 0) for index, speech in found.items()) > len(found):
        return NewTimes(
            spans, [i in found and _is_near(found[i], span, NEAR) for i, span in enumerate(spans)], None
        )
    reason = "the cues' text is not enough to place them" if found else "the cues' text is not what is said"
    return NewTimes(spans, [False] * len(spans), f"{reason}, {_outcome(stretches)}")


def _is_near(speech: Speech, span: Spans, reach: float) -> bool:
    return bool(speech.start < span[1] + reach and span[0] - reach < speech.end)


def _outcome(stretches: list[tuple[range, Fit]]) -> str:
    if all(fit is STAY for _, fit in stretches):
        return "and the pauses show no better times, so they keep theirs"
    moves = [
        f"{len(run)} stayed"
        if fit is STAY
        else f"{len(run)} moved by {fit.offset:+.2f} s at {fit.rate:.4f} times their pace"
        for run, fit in stretches
    ]
    return f"so {', then '.join(moves)} to fit the pauses"
