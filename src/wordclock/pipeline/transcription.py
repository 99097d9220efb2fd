"""The transcription route: the stages that turn a batch of windows into timed, checked text."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from wordclock.asr.base import Encoded, LanguageId, Request
from wordclock.asr.language_choice import LanguageChoice
from wordclock.asr.passage import Passage
from wordclock.media.mel import FRAME_RATE
from wordclock.pipeline.base import Models, Route, Started
from wordclock.pipeline.diarization import segment_windows, with_voices
from wordclock.pipeline.retries import parts_by_language, parts_by_repeat, trust
from wordclock.pipeline.verification import drop_hallucinations, find_missed_speech
from wordclock.pipeline.window import Draft, Identified, Voiced, WindowResult, WindowTask, empty_record
from wordclock.timing import aligners
from wordclock.timing.rough import fit_to_pauses
from wordclock.timing.script.correcting import correct
from wordclock.vad.loudness import frame_at
from wordclock.vad.speech_track import SpeechTrack, without_speech
from wordclock.windows.plan import Clip

LANGUAGE_STRETCHES = 9
TRUSTED = 0.8  # below this, the VAD runs on the whole window
SHORTEST_WORD = 15  # frames
Results = dict[WindowTask, WindowResult]
W = TypeVar("W", bound=Identified)


def start(models: Models, tasks: Sequence[WindowTask]) -> Started:
    """Start to encode the windows, but for those in which the VAD finds nobody."""
    tracks = {task: SpeechTrack(task.clip.samples, task.clip.loudness) for task in tasks}
    segment_windows(models, tracks)
    silent = without_speech(
        models.vad, [track for track in tracks.values() if not track.loudness.like_speech]
    )
    kept = [task for task in tasks if tracks[task] not in silent]
    windows = [Voiced(task, slot, tracks[task]) for slot, task in enumerate(kept)]
    samples = [task.clip.loudness.audible(task.clip.samples) for task in kept]
    return Started(windows, models.recognizer.encode(samples) if samples else None)


def finish(models: Models, started: Started, after_decoding: Callable[[], None]) -> Results:
    assert started.batch
    batch = started.batch
    windows = choose_languages(models, batch, started.inputs)
    windows, bilingual = split_off(windows, parts_by_language)
    drafts = decode(models, batch, windows)
    after_decoding()
    drafts = put_in_scripts(models, batch, drafts)
    drafts = time_words(models, batch, drafts)
    drafts, miscounted = split_off(drafts, parts_by_repeat)
    drafts = drop_hallucinations(models, drafts)
    return with_voices(models, started.inputs, bilingual | miscounted | find_missed_speech(models, drafts))


TRANSCRIPTION = Route(start, finish)


def choose_languages(models: Models, batch: Encoded, windows: Sequence[Voiced]) -> list[Identified]:
    """Choose the language of each window in which someone may speak, in the light of those before it."""
    may_change = any(len(w.task.languages.allowed) > 1 and not w.task.is_hurried for w in windows)
    stretches = LANGUAGE_STRETCHES if may_change else 0
    found = models.recognizer.identify_languages(batch, stretches)
    silent = without_speech(models.vad, [w.speech for w in windows if trust(found[w.slot]) < TRUSTED])
    so_far = {w.task.languages: w.task.languages.evidence.copy() for w in windows}
    return [identified(w, found[w.slot], so_far) for w in windows if w.speech not in silent]


def identified(window: Voiced, found: LanguageId, so_far: dict[LanguageChoice, Counter[str]]) -> Identified:
    """`so_far` is each recording's evidence, to which this window's is added unless it is a retry."""
    task, evidence = window.task, {}
    if (before := task.languages_before) is None:
        before, evidence = so_far[task.languages].copy(), task.languages.evidence_of(found, task.clip.seconds)
        so_far[task.languages].update(evidence)
    return Identified(
        task, window.slot, window.speech, found, task.languages.choose(found, before), before, evidence
    )


def split_off(windows: Sequence[W], parts_of: Callable[[W], list[WindowTask]]) -> tuple[list[W], Results]:
    """Return the windows that stay whole, and results that ask for the parts of the others to be retried."""
    parts = {window: parts_of(window) for window in windows}
    results = {w.task: WindowResult(empty_record(w.evidence), own) for w, own in parts.items() if own}
    return [window for window in windows if not parts[window]], results


def decode(models: Models, batch: Encoded, windows: Sequence[Identified]) -> list[Draft]:
    drafts = []
    for window, found in zip(
        windows, models.recognizer.transcribe(batch, list(map(request, windows))), strict=True
    ):
        passage = Passage(window.slot, found.language, window.task.options, found.lines)
        if not passage.options.word_timestamps:
            passage = fit_to_pauses(passage, window.task.clip.loudness)
        drafts.append(Draft(**vars(window), recognition=found, passage=passage))
    return drafts


def request(window: Identified) -> Request:
    task, no_speech = window.task, window.language_id.no_speech_prob
    seed, due = frame_at(task.clip.start), due_until(task.clip)
    return Request(window.slot, window.language, task.options, task.prompt, seed, no_speech, task.prefix, due)


def due_until(clip: Clip) -> float:
    """Return the time up to which text must be written. Past the last sound, the model would make it up."""
    sounding = np.flatnonzero(~clip.loudness.quiet)
    if clip.valid_end < clip.end or len(sounding) < SHORTEST_WORD:  # an overlap is left to the next window
        return 0.0
    return int(sounding[-SHORTEST_WORD]) / FRAME_RATE


def put_in_scripts(models: Models, batch: Encoded, drafts: Sequence[Draft]) -> list[Draft]:
    """Where a text is given, replace the recognised words with its own."""
    return with_passages(
        drafts, correct(models.recognizer, batch, [(d.task.script, d.passage) for d in drafts])
    )


def time_words(models: Models, batch: Encoded, drafts: Sequence[Draft]) -> list[Draft]:
    return with_passages(drafts, aligners.time_words(models.recognizer, batch, [d.passage for d in drafts]))


def with_passages(drafts: Sequence[Draft], passages: Sequence[Passage]) -> list[Draft]:
    return [replace(draft, passage=passage) for draft, passage in zip(drafts, passages, strict=True)]
