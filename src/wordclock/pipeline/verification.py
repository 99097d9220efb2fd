"""The stages that check a window's text against its sound. All of them go by the fit score."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wordclock.asr.base import Encoded
from wordclock.media.mel import FRAME_RATE
from wordclock.pipeline.base import Models
from wordclock.pipeline.retries import parts_of_hole
from wordclock.pipeline.window import (
    Draft,
    WindowResult,
    WindowTask,
    on_media_clock,
    record_of,
    with_passages,
)
from wordclock.pipeline.word_scores import TimedText, fill_in_scores
from wordclock.timing.aligners import force_align
from wordclock.transcript import Notice
from wordclock.vad.speech_track import fill_in
from wordclock.verify import doubts, missed_speech
from wordclock.verify.fit import ABSENT
from wordclock.verify.hallucinations import dropped_spans, strays, unsupported, without_words

RETRY_ODDS = 2.0  # by which each retry makes words likelier to be absent; a noise gets many tries
HOLE = "there is speech here, but no words could be made out"


def score_words(models: Models, drafts: Sequence[Draft]) -> list[Draft]:
    """Return drafts that have just been timed with their classes, and write each word's score."""
    texts = {
        d: TimedText(
            d.passage,
            d.speech,
            d.language_id,
            bool(d.task.script),
            RETRY_ODDS ** (d.task.failures + d.task.is_hole),
        )
        for d in drafts
        if d.passage.words
    }
    classes = dict(zip(texts, fill_in_scores(models.vad, list(texts.values())), strict=True))
    return [replace(draft, classes=classes[draft]) if draft in classes else draft for draft in drafts]


def drop_hallucinations(models: Models, batch: Encoded, drafts: Sequence[Draft]) -> list[Draft]:
    """Drop and record the words that have no speech of their own, and give their time to the others."""
    changed = {}
    for draft in drafts:
        if draft.passage.words and (reasons := _reasons_to_drop(draft)).any():
            passage, kept = draft.passage, reasons == ""
            left = replace(passage, lines=without_words(passage.lines, ~kept, models.recognizer.tokenize))
            spans = dropped_spans(passage.words, reasons.tolist())
            changed[draft] = replace(draft, passage=left, classes=draft.classes[kept], dropped=spans)
    timed = force_align(models.recognizer, batch, [draft.passage for draft in changed.values()])
    changed = dict(zip(changed, with_passages(list(changed.values()), timed), strict=True))
    return [changed.get(draft, draft) for draft in drafts]


def _reasons_to_drop(draft: Draft) -> np.ndarray:
    """Return a reason for each word, which is empty for one that stays."""
    passage, reasons = draft.passage, np.full(len(draft.classes), "", object)
    if draft.task.is_hole:
        reasons[missed_speech.echoes(draft.clip, passage.words, draft.task.around)] = "duplicate"
    if (silence := passage.options.hallucination_silence_threshold) is not None:
        reasons[strays(passage.lines, draft.clip.seconds, silence)] = "hallucination_silence_threshold"
    if draft.recognition.is_silence:
        reasons[:] = "no_speech_threshold"
    reasons[unsupported(passage.lines, draft.classes[:, ABSENT])] = "hallucination"
    return reasons


def report(models: Models, drafts: Sequence[Draft]) -> dict[WindowTask, WindowResult]:
    """Return each window's result, with warnings of doubtful text, and a retry or warning for each hole."""
    gaps = {draft: missed_speech.gaps(draft.clip, draft.speech, draft.passage.words) for draft in drafts}
    fill_in(models.vad, [(gap.track, [gap.span]) for own in gaps.values() for gap in own])
    results = {}
    for draft in drafts:
        record, retries = record_of(models.recognizer, draft), []
        notices = (
            []
            if draft.task.script
            else doubts.notices(draft.passage, draft.language_prob, draft.recognition.notices)
        )
        for hole in filter(None, map(missed_speech.hole, gaps[draft])):
            retries += (parts := parts_of_hole(draft, hole, record["segments"]))
            if not parts:
                notices.append(
                    Notice(kind="hole", start=hole[0] / FRAME_RATE, end=hole[1] / FRAME_RATE, message=HOLE)
                )
        record["warnings"] = on_media_clock(draft.clip, notices)
        results[draft.task] = WindowResult(record, retries)
    return results
