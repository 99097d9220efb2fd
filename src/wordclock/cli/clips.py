"""`wordclock clips`: cut recordings into a data set."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from wordclock.cli.arguments import Parser
from wordclock.cli.progress import follow
from wordclock.errors import InputError, OutputError
from wordclock.options import CLIP_TRANSCRIBING, ClipOptions, ModelOptions, Options
from wordclock.terminal import clock, log, progress_bar

DESCRIPTION = """\
Cut recordings into clips of one speaker, each with exactly its text, for training or testing speech models.

  wordclock clips book/ -o set --min_seconds 2 --max_seconds 15
  wordclock clips talks/ -o set --sample_rate 16000 --audio_format flac --ray auto

It uses a recording's JSON transcript, beside it or in -o. Without one, it aligns the text of the same stem,
or else transcribes. Hugging Face's audiofolder loads the result. Run it again to resume, or to change limits.
"""
EVERYDAY = ("output_dir", "min_seconds", "max_seconds", "min_score", "sample_rate", "model", "language")


def build_parser() -> Parser:
    parser = Parser("clips", DESCRIPTION, EVERYDAY, usage="wordclock clips FILE [FILE ...] [options]")
    parser.add_file("files", "a recording or a folder", nargs="+")
    parser.add_output_dir("the data set (default: clips)", "clips")
    parser.add_encoding("the texts")
    parser.add_ray()
    parser.add_switch("diarize", "tell speakers apart (default: if their model can be had)", default=None)
    parser.add_options(ClipOptions)
    parser.add_options(ModelOptions)
    parser.add_options(Options, only=CLIP_TRANSCRIBING, without=["diarize"])
    return parser


def main(argv: Sequence[str]) -> int:
    arguments = build_parser().parse(argv)

    from wordclock.batch.clip_job import ClipJob

    job = ClipJob(arguments.files, arguments.output_dir, vars(arguments))
    failed = _report_failures(job.failures)
    status = follow(job.transcribe(), job.entries, False, failed) if job.entries else failed
    clips, seconds = Counter[bool](), defaultdict[bool, float](float)
    with progress_bar() as show:
        for done, rows in enumerate(job.cut(), 1):
            for row in rows:
                clips["file_name" in row] += 1
                seconds["file_name" in row] += row["duration"]
            show(f"cutting, {done} of {len(job.sources)} files", sum(seconds.values()), None)
    if job.sources:
        log.info(
            "clips in %s: %s (%s); rejected for a score under %g: %s (%s)",
            *(arguments.output_dir / "metadata.jsonl", f"{clips[True]:,}", clock(seconds[True])),
            *(job.options.min_score, f"{clips[False]:,}", clock(seconds[False])),
        )
    return int(bool(_report_failures(job.failures) or status))


def _report_failures(failures: list[InputError | OutputError]) -> int:
    count = len(failures)
    while failures:
        log.error("%s", failures.pop(0))
    return count
