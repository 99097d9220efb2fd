"""The stages that check a window's text against its sound."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from wordclock.asr.base import Encoded
from wordclock.backends.base import passes
from wordclock.media.mel import FRAME_RATE
from wordclock.pipeline.base import Models
from wordclock.pipeline.retries import parts_of_hole
from wordclock.pipeline.window import (
    Draft,
    Voiced,
    WindowResult,
    WindowTask,
    empty_record,
    on_media_clock,
    record_of,
    with_passages,
)
from wordclock.pipeline.word_scores import TimedText, fill_in_scores
from wordclock.timing.aligners import force_align
from wordclock.timing.forced.search import acoustics_of
from wordclock.transcript import Notice
from wordclock.vad.speech_track import fill_in
from wordclock.verify import doubts, missed_speech
from wordclock.verify.fit import ABSENT
from wordclock.verify.hallucinations import ABSENT_AT_CUT, dropped_spans, strays, unsupported, without_words

RETRY_ODDS = 2.0  # by which each retry makes words likelier to be absent; a noise gets many tries
HOLE = "there is speech here, but no words could be made out"
LONE_WORD = "there may be a word here, but none could be made out"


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
    drafts = _drop_words(models, batch, drafts, _reasons_to_drop)
    # Only now has the last word got back the time that invented ones after it took.
    return _drop_words(models, batch, drafts, _reasons_at_cut)


def _drop_words(
    models: Models, batch: Encoded, drafts: Sequence[Draft], reasons_of: Callable[[Draft], Sequence[str]]
) -> list[Draft]:
    """`reasons_of` gives a reason for each word, which is empty for one that stays."""
    changed = {}
    for draft in drafts:
        if len(draft.classes) and any(reasons := reasons_of(draft)):
            passage, kept = draft.passage, np.array(reasons) == ""
            left = replace(passage, lines=without_words(passage.lines, ~kept, models.recognizer.tokenize))
            spans = [*draft.dropped, *dropped_spans(passage.words, reasons)]
            changed[draft] = replace(draft, passage=left, classes=draft.classes[kept], dropped=spans)
    timed = force_align(models.recognizer, batch, [draft.passage for draft in changed.values()])
    scored = score_words(models, with_passages(list(changed.values()), timed))
    changed = dict(zip(changed, scored, strict=True))
    return [changed.get(draft, draft) for draft in drafts]


def _reasons_at_cut(draft: Draft) -> list[str]:
    is_absent = draft.classes[-1, ABSENT] > ABSENT_AT_CUT
    is_dropped = is_absent and not draft.clip.loudness.quiet[-1] and not draft.task.is_hurried
    return [""] * (len(draft.classes) - 1) + ["hallucination" if is_dropped else ""]


def _reasons_to_drop(draft: Draft) -> list[str]:
    passage, reasons = draft.passage, np.full(len(draft.classes), "", object)
    if draft.task.is_hole:
        reasons[missed_speech.echoes(draft.clip, passage.words, draft.task.around)] = "duplicate"
    if (silence := passage.options.hallucination_silence_threshold) is not None:
        reasons[strays(passage.lines, draft.clip.seconds, silence)] = "hallucination_silence_threshold"
    if draft.recognition.is_silence:
        reasons[:] = "no_speech_threshold"
    reasons[unsupported(passage.lines, draft.classes[:, ABSENT])] = "hallucination"
    return reasons.tolist()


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
                notices.append(_hole_notice(hole, HOLE))
        record["warnings"] = on_media_clock(draft.clip, notices)
        results[draft.task] = WindowResult(record, retries)
    return results


def report_lone_words(
    models: Models, batch: Encoded, windows: Sequence[Voiced], results: dict[WindowTask, WindowResult]
) -> dict[WindowTask, WindowResult]:
    """Add a warning where a lone sound came to nothing, though the acoustic model takes it for speech."""
    backend, nothing, added = models.recognizer.backend, WindowResult(empty_record(), []), {}

    def is_unreported(window: Voiced) -> bool:
        record, retries = results.get(window.task, nothing)
        is_done = record["segments"] or record["warnings"] or retries or window.task.is_hole
        return not (is_done or window.task.is_hurried) and missed_speech.is_lone_sound(window.clip.loudness)

    for some in passes(list(filter(is_unreported, windows)), backend.pass_size):
        acoustics = acoustics_of(backend, batch, [window.slot for window in some])
        for window, speech in zip(some, acoustics.speech, strict=True):
            if span := missed_speech.lone_word(speech):
                record = results.get(window.task, nothing).record
                warnings = on_media_clock(window.clip, [_hole_notice(span, LONE_WORD)])
                added[window.task] = WindowResult({**record, "warnings": warnings}, [])
    return results | added


def _hole_notice(span: missed_speech.Frames, message: str) -> Notice:
    return Notice(kind="hole", start=span[0] / FRAME_RATE, end=span[1] / FRAME_RATE, message=message)
