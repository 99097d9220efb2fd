"""From a window to a draft: decode it, put in a given text, time the words and score them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wordclock.asr.base import Encoded, Recognition, Request
from wordclock.asr.passage import Passage
from wordclock.media.mel import FRAME_RATE
from wordclock.pipeline.base import Models
from wordclock.pipeline.verification import score_words
from wordclock.pipeline.window import Draft, Identified, with_passages
from wordclock.timing.aligners import force_align
from wordclock.timing.script.correcting import correct
from wordclock.vad.loudness import frame_at
from wordclock.windows.plan import Clip

SHORTEST_WORD = 15  # frames


def decode(models: Models, batch: Encoded, windows: Sequence[Identified], **changes: Any) -> list[Draft]:
    """Decode each window in its language. `changes` are to its options, for this decoding alone."""
    requests = [request(window) for window in windows]
    if changes:
        requests = [replace(each, options=each.options.changed(**changes)) for each in requests]
    return list(map(draft_of, windows, models.recognizer.transcribe(batch, requests)))


def draft_of(window: Identified, found: Recognition) -> Draft:
    passage = Passage(window.slot, found.language, window.task.options, found.lines)
    fields: dict[str, Any] = {
        "recognition": found,
        "passage": passage,
        "classes": np.zeros((0, 3), np.float32),
    }
    return Draft(**vars(window) | fields)


def time_and_score(models: Models, batch: Encoded, drafts: Sequence[Draft]) -> list[Draft]:
    passages = correct(models.recognizer, batch, [(draft.task.script, draft.passage) for draft in drafts])
    return score_words(models, with_passages(drafts, force_align(models.recognizer, batch, passages)))


def request(window: Identified) -> Request:
    task, no_speech = window.task, window.language_id.no_speech_prob
    seed, due = frame_at(task.clip.start), due_until(task.clip)
    return Request(
        window.slot,
        window.language,
        task.options,
        task.prompt,
        seed,
        no_speech,
        task.prefix,
        due,
        task.is_hole,
    )


def due_until(clip: Clip) -> float:
    """Return the time up to which text must be written. Past the last sound, the model would make it up."""
    sounding = np.flatnonzero(~clip.loudness.quiet)
    if clip.valid_end < clip.end or len(sounding) < SHORTEST_WORD:  # an overlap is left to the next window
        return 0.0
    return int(sounding[-SHORTEST_WORD]) / FRAME_RATE
