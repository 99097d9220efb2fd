"""The last stages of the transcription route: drop hallucinations, and find speech that got no words."""

from collections.abc import Sequence
from dataclasses import replace

from wordclock.asr.passage import Line
from wordclock.media.mel import FRAME_RATE
from wordclock.pipeline.base import Models
from wordclock.pipeline.retries import parts_of_hole, trust
from wordclock.pipeline.window import Draft, WindowResult, WindowTask, record_of
from wordclock.transcript import Encode, Notice
from wordclock.vad.speech_track import fill_in
from wordclock.verify import hallucinations, missed_speech

HOLE = "there is speech here, but no words could be made out"


def drop_hallucinations(models: Models, drafts: Sequence[Draft]) -> list[Draft]:
    doubts = [hallucinations.doubtful(d.task.clip, d.passage.lines, d.passage.speech) for d in drafts]
    fill_in(models.vad, zip((draft.speech for draft in drafts), doubts, strict=True))
    lines = [spoken_lines(draft, models.recognizer.tokenize) for draft in drafts]
    return [replace(d, passage=replace(d.passage, lines=own)) for d, own in zip(drafts, lines, strict=True)]


def spoken_lines(draft: Draft, tokenize: Encode) -> list[Line]:
    task, options, believed = draft.task, draft.task.options, trust(draft.language_id)
    lines = [line for line in draft.passage.lines if hallucinations.spoken(draft.speech, line, believed)]
    if options.word_timestamps and options.aligner == "precise" and options.task == "transcribe":
        lines = hallucinations.without_squeezed_echoes(hallucinations.without_squeezed(lines), tokenize)
    retried = draft.recognition.looped or draft.recognition.temperature != options.temperatures[0]
    if hallucinations.is_a_cry(draft.speech, lines, draft.passage.speech, believed, retried):
        return []
    if (silence := options.hallucination_silence_threshold) is not None:
        lines = hallucinations.without_strays(task.clip, lines, silence)
    if task.is_hole:
        lines = [line for line in lines if not hallucinations.is_a_guess(task.clip, line, believed)]
        lines = missed_speech.without_echoes(task.clip, lines, task.around, tokenize)
    return lines


def find_missed_speech(models: Models, drafts: Sequence[Draft]) -> dict[WindowTask, WindowResult]:
    """Return each window's result, with a retry or else a warning for each voiced gap between its words."""
    gaps = {d: missed_speech.gaps(d.task.clip, d.speech, d.passage.lines) for d in drafts}
    fill_in(models.vad, [(gap.track, [gap.span]) for own in gaps.values() for gap in own])
    results = {}
    for draft in drafts:
        record, retries = record_of(models.recognizer, draft), []
        for hole in filter(None, map(missed_speech.hole, gaps[draft])):
            retries += (parts := parts_of_hole(draft, hole, record["segments"]))
            if not parts:
                start, end = (draft.task.clip.start + frame / FRAME_RATE for frame in hole)
                record["warnings"].append(Notice(kind="hole", start=start, end=end, message=HOLE))
        results[draft.task] = WindowResult(record, retries)
    return results
