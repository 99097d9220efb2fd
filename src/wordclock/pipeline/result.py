"""The transcript of a recording whose jobs are done, with speakers from whichever source was asked for."""

from collections.abc import Sequence

from wordclock.pipeline.transcribe_job import TranscribeJob
from wordclock.speakers.assignment import with_speakers
from wordclock.speakers.names import with_names
from wordclock.transcript import Transcript
from wordclock.turns import Turn


def result_of(jobs: Sequence[TranscribeJob], turns: Sequence[Turn] | None = None) -> Transcript:
    """`jobs` is the recording's one job, or one for each of its channels."""
    job, transcripts = jobs[0], [each.transcript() for each in jobs]
    options, tokenize = job.options, job.recognizer.tokenize
    transcript = with_speakers(transcripts, options.split_channels, turns, tokenize)
    if options.diarize:
        transcript = job.speakers.label(transcript, options, tokenize)
    return with_names(transcript, options.names, [voice.name for voice in job.speakers.known])
