"""The transcription route: the stages that turn a batch of windows into timed, checked text."""

from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext

from wordclock.asr.base import LanguageId
from wordclock.asr.language_choice import LanguageChoice
from wordclock.pipeline.base import Models, Route, Started
from wordclock.pipeline.choosing import in_best_language, with_best_text
from wordclock.pipeline.diarization import segment_windows, with_voices
from wordclock.pipeline.drafting import decode, time_and_score
from wordclock.pipeline.retries import gets_dither, may_be_bilingual, needs_dither, retries_before_decoding
from wordclock.pipeline.verification import drop_hallucinations, report, report_lone_words
from wordclock.pipeline.window import (
    Identified,
    Voiced,
    WindowResult,
    WindowTask,
    empty_record,
    with_passages,
)
from wordclock.timing.aligners import with_classic_times
from wordclock.vad.speech_track import SpeechTrack, without_speech
from wordclock.windows.plan import Clip

LANGUAGE_STRETCHES = 9
TRUSTED = 0.8  # below this, the VAD runs on the whole window, which may spare it the decoding
Results = dict[WindowTask, WindowResult]


def start(models: Models, tasks: Sequence[WindowTask]) -> Started:
    """Even out each window's level and start to encode it, unless the VAD finds nobody in it."""
    clips = dict(zip(tasks, even_out(models, [task.clip for task in tasks]), strict=True))
    tracks = {task: track_of(clip) for task, clip in clips.items()}
    segment_windows(models, tracks)
    silent = without_speech(
        models.vad, [track for track in tracks.values() if not track.loudness.like_speech]
    )
    kept = [task for task in tasks if tracks[task] not in silent]
    windows = [Voiced(task, clips[task], slot, tracks[task]) for slot, task in enumerate(kept)]
    samples = [window.clip.loudness.audible(window.clip.samples) for window in windows]
    dithered = {slot for slot, task in enumerate(kept) if gets_dither(task)}
    return Started(windows, models.recognizer.encode(samples, dithered) if samples else None)


def identify(models: Models, started: Started) -> Started:
    """Choose the language of each window in which someone may speak, in the light of those before it."""
    assert started.batch
    windows = started.inputs
    may_change = any(may_be_bilingual(window.task) for window in windows)
    found = models.recognizer.identify_languages(started.batch, LANGUAGE_STRETCHES if may_change else 0)
    silent = without_speech(models.vad, [w.speech for w in windows if trust(found[w.slot]) < TRUSTED])
    firsts = {w.task.languages: w.task.number for w in reversed(windows) if w.task.languages_before is None}
    so_far = {languages: languages.before(number) for languages, number in firsts.items()}
    windows = [w if w.speech in silent else identified(w, found[w.slot], so_far) for w in windows]
    return Started(windows, started.batch)


def finish(models: Models, started: Started) -> Results:
    assert started.batch
    batch = started.batch
    windows, retried = set_aside([w for w in started.inputs if isinstance(w, Identified)])
    drafts = decode(models, batch, windows)
    drafts = time_and_score(models, batch, drafts)
    drafts = in_best_language(models, batch, drafts)
    drafts = with_best_text(models, batch, drafts)
    drafts = drop_hallucinations(models, batch, drafts)
    if any(draft.task.options.verbatim for draft in drafts):
        from wordclock.pipeline.disfluencies import restore_disfluencies

        drafts = restore_disfluencies(models, batch, drafts)
    drafts = with_passages(drafts, with_classic_times(models.recognizer, batch, [d.passage for d in drafts]))
    results = report_lone_words(models, batch, started.inputs, retried | report(models, drafts))
    return with_voices(models, started.inputs, results)


TRANSCRIPTION = Route(start, finish, identify)


def track_of(clip: Clip) -> SpeechTrack:
    return SpeechTrack(clip.samples, clip.loudness)


def even_out(models: Models, clips: Sequence[Clip]) -> list[Clip]:
    """Turn up each faint stretch in which the VAD finds speech."""
    faint = [{each: track_of(clip.part(*each)) for each in clip.loudness.faint_stretches} for clip in clips]
    silent = without_speech(models.vad, [track for own in faint for track in own.values()])
    voiced = [[stretch for stretch in own if own[stretch] not in silent] for own in faint]
    with models.recognizer.backend.waiting() if any(voiced) else nullcontext():
        return list(map(Clip.turned_up, clips, voiced))


def trust(found: LanguageId) -> float:
    """Return how far the model takes a window for speech. Any model is unsure of the language of a noise."""
    return (1 - found.no_speech_prob) * float(found.probabilities.max()) ** 0.5


def identified(window: Voiced, found: LanguageId, so_far: dict[LanguageChoice, Counter[str]]) -> Identified:
    """`so_far` is each recording's evidence, to which this window's is added unless it is a retry."""
    task, evidence = window.task, {}
    if (before := task.languages_before) is None:
        before = so_far[task.languages].copy()
        evidence = {} if needs_dither(task, found) else task.languages.evidence_of(found, task.clip.seconds)
        so_far[task.languages].update(evidence)
        task.languages.pending[task.number] = evidence
    candidates = task.languages.candidates(found, before)
    language, probability = next(iter(candidates.items()))
    return Identified(
        task,
        window.clip,
        window.slot,
        window.speech,
        found,
        candidates,
        language,
        probability,
        before,
        evidence,
    )


def set_aside(windows: Sequence[Identified]) -> tuple[list[Identified], Results]:
    """Return the windows to decode as they are, and results that ask for the others to be retried."""
    retries = {window: retries_before_decoding(window) for window in windows}
    results = {w.task: WindowResult(empty_record(w.evidence), own) for w, own in retries.items() if own}
    return [window for window in windows if not retries[window]], results
