"""The realignment route: the second pass of `align`, over the gaps that the first one left."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from wordclock.asr.base import LanguageId
from wordclock.asr.passage import Passage
from wordclock.pipeline.base import Models, Route, Started
from wordclock.pipeline.word_scores import TimedText, fill_in_scores
from wordclock.timing.script.gaps import Found
from wordclock.timing.script.realigning import ExcerptTask, Realigner
from wordclock.transcript import SAMPLE_RATE
from wordclock.vad.loudness import Loudness
from wordclock.vad.speech_track import SpeechTrack, without_speech

SHORTEST = SAMPLE_RATE // 10  # samples


def start(models: Models, tasks: Sequence[ExcerptTask]) -> Started:
    """Start to encode the excerpts, and a silent window to compare their scores with."""
    tasks = [task for task in tasks if len(task.samples) >= SHORTEST]
    # Over an interlude of music, a few words of any script can be likelier than over silence.
    in_doubt = {
        task: gap_track(task) for task in tasks if not task.excerpt.inside and not task.excerpt.is_last
    }
    silent = without_speech(models.vad, list(in_doubt.values()))
    tasks = [task for task in tasks if in_doubt.get(task) not in silent]
    windows = [Loudness.of(task.samples).audible(task.samples) for task in tasks]
    if not all(task.excerpt.is_sure for task in tasks):
        windows.append(np.zeros(SAMPLE_RATE, np.float32))
    return Started(list(tasks), models.recognizer.encode(windows) if tasks else None)


def finish(models: Models, started: Started) -> dict[ExcerptTask, Found]:
    assert started.batch
    tracks = [SpeechTrack(task.samples, Loudness.of(task.samples)) for task in started.inputs]
    judge = partial(with_fit_scores, models, tracks, models.recognizer.identify_languages(started.batch, 0))
    return Realigner(models.recognizer, started.batch, started.inputs, judge).run()


REALIGNMENT = Route(start, finish)


def with_fit_scores(
    models: Models, tracks: Sequence[SpeechTrack], language_ids: Sequence[LanguageId], passages: list[Passage]
) -> list[Passage]:
    fill_in_scores(models.vad, [TimedText(p, tracks[p.slot], language_ids[p.slot], True) for p in passages])
    return passages


def gap_track(task: ExcerptTask) -> SpeechTrack:
    """Return the track of the gap alone, without the context before it."""
    origin, first = (round(time * SAMPLE_RATE) for time in (task.excerpt.bounds[0], task.excerpt.start))
    samples = task.samples[first - origin :]
    return SpeechTrack(samples, Loudness.of(samples))
