"""Which windows, or parts of them, are to be transcribed again."""

from dataclasses import replace
from functools import partial

import numpy as np

from wordclock.asr.base import LanguageId
from wordclock.media.mel import FRAME_RATE
from wordclock.pipeline.window import Draft, Identified, WindowTask
from wordclock.transcript import Segment
from wordclock.verify.missed_speech import Frames, halves
from wordclock.windows.plan import pause_near

SHORTEST_HALF = 300  # frames
SHORTEST_BILINGUAL = 8  # seconds


def retries_before_decoding(window: Identified) -> list[WindowTask]:
    """Return the tasks that take a window's place because of its language ID, if any do."""
    if needs_dither(window.task, window.language_id):
        return [replace(window.task, is_dithered=True, languages_before=window.languages_before)]
    return parts_by_language(window)


def gets_dither(task: WindowTask) -> bool:
    """A hurried window has no second try, so it gets dither at once if its language is open."""
    return task.is_dithered or (task.is_hurried and len(task.languages.allowed) > 1)


def needs_dither(task: WindowTask, found: LanguageId) -> bool:
    """Return whether to try a window again with dither. No need, if the user named the language found."""
    if not found.wants_dither or task.is_dithered or task.is_hurried or task.is_hole:
        return False
    return task.languages.places.tolist() != [found.probabilities.argmax()]


def may_be_bilingual(task: WindowTask) -> bool:
    return len(task.languages.allowed) > 1 and not task.is_hurried and task.clip.seconds >= SHORTEST_BILINGUAL


def parts_by_language(window: Identified) -> list[WindowTask]:
    """Return two parts if the language changes on the way. The model would translate one, or leave it out."""
    loudness, count = window.clip.loudness, len(window.language_id.stretches)
    if not may_be_bilingual(window.task) or not window.task.languages.may_change(window.language_id):
        return []
    edges = np.linspace(0, loudness.frames, count + 1).astype(int)
    sounding = np.add.reduceat(~loudness.quiet, edges[:-1], dtype=np.float32)
    sounding /= FRAME_RATE
    if (stretch := window.task.languages.change(window.language_id, sounding)) is None:
        return []
    return parts_at(window, pause_near(loudness, round(stretch * edges[1]), int(edges[1])))


def parts_at(window: Identified, frame: int) -> list[WindowTask]:
    frames = window.clip.loudness.frames
    cut = min(max(frame, FRAME_RATE // 2), frames - FRAME_RATE // 2)
    return [window.part(span) for span in ((0, cut), (cut, frames))]


def parts_of_hole(draft: Draft, hole: Frames, kept: list[Segment]) -> list[WindowTask]:
    """Return a hole by itself, or its halves if nothing came of it whole, or nothing once that has failed."""
    task, length = draft.task, hole[1] - hole[0]
    # Sampling a hole at higher temperatures gained neither base nor turbo a word on the meetings.
    options = task.options.changed(temperature=task.options.temperatures[:1])
    part = partial(draft.part, is_hole=True, options=options)
    if kept:
        return [part(hole, failures=0, around=(*task.around, *kept))]
    out_of_tokens = not draft.recognition.ended and not draft.recognition.looped
    worth_more = not task.failures and not task.is_hurried
    if (worth_more and length >= 2 * SHORTEST_HALF) or (out_of_tokens and length >= FRAME_RATE):
        return [part(half, failures=task.failures + 1) for half in halves(draft.clip, hole)]
    if worth_more and not task.is_hole and length < task.clip.loudness.frames / 2:
        return [part(hole, failures=task.failures + 1)]
    return []
