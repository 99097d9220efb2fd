"""The Python interface."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from threading import Event
from typing import Any

from wordclock.asr.loading import available_models
from wordclock.batch.voices_folder import read_voices
from wordclock.compat.audio import on_host
from wordclock.compat.model import WhisperMembers
from wordclock.errors import InputError, UsageError
from wordclock.formats.timestamps import stamped_line
from wordclock.media import open_audio
from wordclock.media.feed import Feed
from wordclock.option_hints import check_keywords
from wordclock.options import LIVE_OPTIONS, ModelOptions, Options, option_names
from wordclock.pipeline.live_job import LiveJob
from wordclock.pipeline.live_results import LiveEvent, live_events
from wordclock.pipeline.result import result_of
from wordclock.pipeline.scheduler import Scheduler, load_scheduler
from wordclock.pipeline.tally import Tally
from wordclock.pipeline.transcribe_job import Input, TranscribeJob, channels_of
from wordclock.speakers.rttm import read_rttm, turns_of
from wordclock.speakers.voices import KnownVoice
from wordclock.terminal import Progress, log_warnings, progress_bar
from wordclock.transcript import SAMPLE_RATE, Segment, Transcript
from wordclock.turns import Turn, as_turns

__all__ = ["Model", "Whisper", "available_models", "load_model", "transcribe"]


class Model(WhisperMembers):
    """`audio` is a path, a binary file or 16 kHz float samples. `options` are the fields of `Options`.

    After each batch, `progress` is called, and a `cancel` event that is set raises CancelledError.
    """

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler, self.recognizer = scheduler, scheduler.models.recognizer

    def transcribe(
        self,
        audio: Any,
        *,
        verbose: bool | None = None,
        speakers: str | PathLike[str] | Iterable[Any] | None = None,
        progress: Progress | None = None,
        cancel: Event | None = None,
        **options: Any,
    ) -> Transcript:
        """Transcribe a recording. `verbose` prints segments if True, and draws a progress bar if False.

        `speakers` is an RTTM file, or a list of turns as (start, end, speaker).
        """
        settings = _options(options)
        settings.check_speaker_sources(has_turns=speakers is not None and speakers != "")
        rttm = read_rttm(Path(speakers)) if speakers and isinstance(speakers, str | PathLike) else None
        listed = None if speakers is None or isinstance(speakers, str | PathLike) else as_turns(speakers)
        name, jobs = self._jobs(audio, settings, read_voices(settings.voices))
        turns = turns_of(rttm, name) if rttm else listed
        with progress_bar() if verbose is False else nullcontext() as show:
            shown = [progress, show and partial(show, "")]
            for fresh in self._run(jobs, cancel, *shown):
                for segment in fresh if verbose else ():
                    print(stamped_line(segment))
        return self._result(name, jobs, turns)

    def transcribe_many(
        self,
        audios: Iterable[Any],
        *,
        return_exceptions: bool = False,
        progress: Progress | None = None,
        cancel: Event | None = None,
        **options: Any,
    ) -> Iterator[Transcript | InputError]:
        """Yield each recording's result, in order. They share batches, and are opened as there is room.

        One that cannot be read raises InputError in its turn, or yields it if `return_exceptions` is set.
        """
        if isinstance(audios, str | bytes | PathLike) or getattr(audios, "ndim", 2) == 1:
            raise UsageError("transcribe_many takes a list of recordings; give one recording to transcribe")
        settings, opened = _options(options), deque[tuple[str, list[TranscribeJob]] | InputError]()
        settings.check_speaker_sources()
        voices = read_voices(settings.voices)

        def jobs() -> Iterator[TranscribeJob]:
            for audio in audios:
                try:
                    opened.append(recording := self._jobs(audio, settings, voices))
                except InputError as error:
                    opened.append(error)
                else:
                    yield from recording[1]

        def finished() -> Iterator[Transcript | InputError]:
            while opened and (isinstance(opened[0], InputError) or all(job.done for job in opened[0][1])):
                try:
                    if isinstance(recording := opened.popleft(), InputError):
                        raise recording
                    yield self._result(*recording)
                except InputError as error:
                    if not return_exceptions:
                        raise
                    yield error

        with closing(self._run(jobs(), cancel, progress)) as advancing:
            for _ in advancing:
                yield from finished()
        yield from finished()

    def stream(
        self, audio: Any, *, progress: Progress | None = None, cancel: Event | None = None, **options: Any
    ) -> Iterator[Segment]:
        """Yield segments as they become final, the first of them after one window."""
        settings = _options(options)
        if settings.split_channels:
            raise UsageError(
                "channels are put in order only at the end, so split_channels needs transcribe()"
            )
        if settings.diarize or settings.names:
            raise UsageError("speakers are known only at the end, so diarize needs transcribe()")
        name, jobs = self._jobs(audio, settings)
        jobs[0].starts_small = True
        with closing(self._run(jobs, cancel, progress)) as advancing:
            for fresh in advancing:
                yield from fresh
        self._result(name, jobs)

    def live(
        self,
        chunks: Iterable[Any],
        *,
        sample_rate: int = SAMPLE_RATE,
        cancel: Event | None = None,
        **options: Any,
    ) -> Iterator[LiveEvent]:
        """Yield partial and final words while chunks of mono float samples come. A thread reads them."""
        from wordclock.media.pcm import checked_rate, sample_blocks

        if isinstance(chunks, str | bytes | PathLike) or getattr(chunks, "ndim", 2) < 2:
            raise UsageError("live takes chunks of samples; give a whole recording to transcribe or stream")
        if others := options.keys() - {*LIVE_OPTIONS, "prompt"}:
            raise UsageError(f"not an option of live: {', '.join(sorted(others))}")
        blocks = sample_blocks(map(on_host, chunks), checked_rate(sample_rate))
        return live_events(self.scheduler, LiveJob(self.scheduler, Feed(), _options(options)), blocks, cancel)

    def align(
        self,
        audio: Any,
        text: str | PathLike[str],
        *,
        encoding: str | None = None,
        keep_lines: bool = False,
        progress: Progress | None = None,
        cancel: Event | None = None,
        **options: Any,
    ) -> Transcript:
        """Time a given text, word by word. A `Path` names a script or a subtitle file in this `encoding`."""
        from wordclock.formats.given import given_text
        from wordclock.pipeline.align_job import AlignJob

        settings = _options(options)
        given, voices = given_text(text, encoding, keep_lines), read_voices(settings.voices)
        source = Input(self.scheduler.loader, open_audio(on_host(audio), settings.track), settings)
        job = AlignJob(self.recognizer, source, given)
        job.speakers.known = voices
        deque(self._run([job], cancel, progress), maxlen=0)
        return self._result(source.audio.name, [job])

    def add_fillers(
        self,
        audio: Any,
        transcript: Transcript,
        *,
        progress: Progress | None = None,
        cancel: Event | None = None,
    ) -> Transcript:
        """Return a recording's transcript with its fillers as marked words, as `verbatim` would give them."""
        from wordclock.verbatim.merging import options_for, with_fillers

        found = self.transcribe(audio, progress=progress, cancel=cancel, **options_for(transcript))
        return with_fillers(transcript, found, self.recognizer.tokenize)

    def _jobs(
        self, audio: Any, options: Options, voices: Sequence[KnownVoice] = ()
    ) -> tuple[str, list[TranscribeJob]]:
        """Open a recording. Return its name and its job, or a job for each channel."""
        opened = open_audio(on_host(audio), options.track)
        sources = [Input(self.scheduler.loader, part, options) for part in channels_of(opened, options)]
        jobs = [TranscribeJob(self.recognizer, source) for source in sources]
        jobs[0].speakers.known = voices
        return opened.name, jobs

    def _run(
        self, jobs: Iterable[TranscribeJob], cancel: Event | None, *callbacks: Progress | None
    ) -> Generator[list[Segment], None, None]:
        """Each time that a job has advanced, yield the segments that it has made final."""
        tally = Tally()
        counted = list(map(tally.add, jobs)) if isinstance(jobs, list) else map(tally.add, jobs)
        with closing(self.scheduler.run(counted, cancel)) as advancing:
            for job, is_last in advancing:
                fresh = tally.fresh_segments(job, is_last)
                for progress in filter(None, callbacks):
                    progress(*tally.seconds)
                yield fresh

    def _result(
        self, name: str, jobs: Sequence[TranscribeJob], turns: list[Turn] | None = None
    ) -> Transcript:
        result = result_of(jobs, turns)
        log_warnings(name, result["warnings"])
        return result


Whisper = Model
transcribe = Model.transcribe


def load_model(
    name: str | PathLike[str] = ModelOptions.model,
    device: Any = None,
    download_root: str | PathLike[str] | None = None,
    in_memory: bool = False,
    **options: Any,
) -> Model:
    """Load a model by size name, Hugging Face id, folder or `.pt` file. `options` are of `ModelOptions`."""
    check_keywords(options, option_names(ModelOptions))
    given = {"model": fspath(name), "device": str(device or ModelOptions.device)}
    given |= {"model_dir": fspath(download_root)} if download_root else {}
    return Model(load_scheduler(ModelOptions.pick(given | options)))


def _options(keywords: dict[str, Any]) -> Options:
    """Read keywords as openai-whisper's `transcribe` does."""
    options = dict(keywords)
    for name in "language", "hotwords":
        if isinstance(options.get(name), list | tuple):
            options[name] = ", ".join(map(str, options[name]))
    if (prompt := options.pop("prompt", None)) and not options.get("initial_prompt"):
        options["initial_prompt"] = prompt
    if options.pop("prefix", None):
        raise UsageError("a prefix begins one window, so it is for decode(); try initial_prompt or hotwords")
    if "temperature" in options:
        options.setdefault("temperature_increment_on_fallback", None)
    check_keywords(options, option_names(Options))
    return Options(**options)
