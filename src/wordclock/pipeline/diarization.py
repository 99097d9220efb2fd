"""Diarization's stages in the transcription route, the route of known voices, and a job's part in both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from wordclock.errors import InputError, ModelError
from wordclock.options import Options
from wordclock.pipeline.base import Models, Route, Started
from wordclock.pipeline.window import Voiced, WindowResult, WindowTask, empty_record
from wordclock.speakers.bandwidth import is_narrowband
from wordclock.speakers.evidence import WindowVoices, joined_evidence, window_voices
from wordclock.speakers.subsegments import subsegments_of
from wordclock.speakers.voices import KnownVoice
from wordclock.transcript import SAMPLE_RATE, Encode, Transcript
from wordclock.vad.loudness import Loudness, frame_at
from wordclock.vad.segmentation import Segmentation
from wordclock.vad.speech_track import SpeechTrack
from wordclock.windows.plan import Clip

NO_SEGMENTATION = "speakers cannot be told apart without the segmentation model, which could not be loaded"


def segment_windows(models: Models, tracks: Mapping[WindowTask, SpeechTrack]) -> None:
    """Segment the windows whose speakers are wanted, which also gives their tracks all that the VAD would."""
    tasks = [task for task in tracks if task.options.diarize and task.languages_before is None]  # no retries
    for task, found in zip(tasks, segment(models, [task.clip for task in tasks]), strict=True):
        tracks[task].take(found)


def with_voices(
    models: Models, windows: Sequence[Voiced], results: dict[WindowTask, WindowResult]
) -> dict[WindowTask, WindowResult]:
    """Add its voices to the result of each window that was segmented, even if it has no words."""
    segmented = {window.task: found for window in windows if (found := window.speech.segmentation)}
    found_voices = find_voices(models, [(task.clip, found) for task, found in segmented.items()])
    added = {}
    for task, voices in zip(segmented, found_voices, strict=True):
        record, retries = results.get(task) or WindowResult(empty_record(), [])
        added[task] = WindowResult({**record, "voices": voices}, retries)
    return results | added


def segment(models: Models, clips: Sequence[Clip]) -> list[Segmentation]:
    if not clips:
        return []
    if not models.vad.ops:
        raise ModelError(NO_SEGMENTATION)
    models.speakers.encoder()  # so that a missing model is reported before anything is decoded
    return models.vad.segment([clip.samples for clip in clips])


def find_voices(models: Models, windows: Sequence[tuple[Clip, Segmentation]]) -> list[WindowVoices]:
    """Cut each window's own interval into subsegments, and embed them."""
    if not windows:
        return []
    cuts = [subsegments_of(found, clip.loudness, valid_frames(clip)) for clip, found in windows]
    sounds = [clip.loudness.audible(clip.samples) for clip, _ in windows]
    embeddings = models.speakers.encoder().embed(sounds, [cut.spans for cut in cuts])
    return [
        window_voices(cut, own, frame_at(clip.start), is_narrowband(clip.samples, cut.spans))
        for (clip, _), cut, own in zip(windows, cuts, embeddings, strict=True)
    ]


def valid_frames(clip: Clip) -> slice:
    return slice(frame_at(clip.valid_start - clip.start), frame_at(clip.valid_end - clip.start))


@dataclass(frozen=True, eq=False)
class EnrolmentTask:
    voice: KnownVoice

    def clip(self) -> Clip:
        samples = self.voice.samples
        return Clip(0.0, samples, Loudness.of(samples), 0.0, len(samples) / SAMPLE_RATE)


def start(models: Models, tasks: Sequence[EnrolmentTask]) -> Started:
    return Started(list(tasks), None)


def finish(models: Models, started: Started) -> dict[Any, WindowVoices]:
    clips = [task.clip() for task in started.inputs]
    found = find_voices(models, list(zip(clips, segment(models, clips), strict=True)))
    return dict(zip(started.inputs, found, strict=True))


ENROLMENT = Route(start, finish)


class SpeakerState:
    """What a job gathers of its speakers: each window's voices, and the voice prints of known people."""

    def __init__(self) -> None:
        self.windows: list[WindowVoices] = []
        self.known: Sequence[KnownVoice] = ()
        self._offered: set[KnownVoice] = set()

    @property
    def is_enrolling(self) -> bool:
        return bool(self._offered) or not all(voice.voice_print for voice in self.known)

    def next_task(self) -> tuple[Route, EnrolmentTask] | None:
        for voice in self.known:
            if not voice.voice_print and voice not in self._offered:
                self._offered.add(voice)
                return ENROLMENT, EnrolmentTask(voice)
        return None

    def accept(self, task: EnrolmentTask, voices: WindowVoices) -> None:
        from wordclock.speakers.diarization import voice_print

        if not (found := voice_print(joined_evidence([voices]))):
            raise InputError(f"{task.voice.source}: nobody speaks in this recording of a voice")
        task.voice.voice_print = found
        self._offered.remove(task.voice)

    def label(self, transcript: Transcript, options: Options, encode: Encode) -> Transcript:
        from wordclock.speakers.diarization import diarized  # SciPy takes a while to import

        return diarized(transcript, joined_evidence(self.windows), options, self.known, encode)
