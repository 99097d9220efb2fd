"""One recording and its transcript to clips in a data set's folder."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from threading import Event

from wordclock.batch.clip_folder import ClipFolder, ClipRow, SourceRecord
from wordclock.batch.resume import fingerprint
from wordclock.editing.clip_plan import PlannedClip, plan_clips
from wordclock.errors import CancelledError, InputError
from wordclock.formats.reading import read_transcript
from wordclock.media.audio_writer import write_audio
from wordclock.media.excerpts import excerpts
from wordclock.media.recording import open_recording
from wordclock.options import ClipOptions
from wordclock.outputs import check_folder, tidying
from wordclock.speakers.assignment import label_speakers
from wordclock.transcript import Transcript, has_word_times, is_translation, transcribed_track
from wordclock.turns import as_turns


@dataclass
class ClipSource:
    path: Path
    transcript: Path
    record: SourceRecord
    turns: Path | None = None  # another transcript, for its speakers


def cut_clips(source: ClipSource, folder: ClipFolder, options: ClipOptions, stop: Event) -> list[ClipRow]:
    """Write the clips that are missing, and remove those of an earlier run that are no longer wanted."""
    path, record, transcript = source.path, source.record, _transcript(source)
    rows = [_row(clip, path, record["stem"], options) for clip in plan_clips(transcript, options)]
    kept = {row["file_name"]: row for row in rows if "file_name" in row}
    track = transcribed_track(transcript)
    audio = fingerprint(record["sha256"], track, options.sample_rate)
    for name in record["files"]:
        if name not in kept or audio != record["audio"]:
            (folder.path / name).unlink(missing_ok=True)
    record.update({"audio": audio, "files": list(kept), "rows": []})
    folder.save(record)
    if missing := [row for name, row in kept.items() if not (folder.path / name).is_file()]:
        recording = open_recording(path, track)
        rate = options.sample_rate or recording.rate
        check_folder(place := folder.path / record["stem"])
        spans = [(row["start"], row["end"]) for row in missing]
        with tidying([place]):
            for row, samples in zip(missing, excerpts(recording, spans, rate), strict=True):
                if stop.is_set():
                    raise CancelledError("the job was stopped")
                write_audio(folder.path / row["file_name"], samples, rate)
    folder.save({**record, "rows": rows})
    return rows


def _transcript(source: ClipSource) -> Transcript:
    transcript = read_transcript(source.transcript)
    if not has_word_times(transcript):
        raise InputError(f"{source.transcript}: it has no word times; remove it, and they will be found")
    if is_translation(transcript):
        raise InputError(f"{source.transcript}: it is a translation, whose words were never spoken")
    turns = read_transcript(source.turns).get("turns") if source.turns else None
    return label_speakers(transcript, as_turns(turns), lambda text: []) if turns else transcript


def _row(clip: PlannedClip, path: Path, stem: str, options: ClipOptions) -> ClipRow:
    """Return a clip's metadata. It is named by its times, so one name always holds the same sound."""
    name = f"{PurePosixPath(stem).name}_{round(clip.start * 1000):08}-{round(clip.end * 1000):08}"
    row = ClipRow(
        file_name=f"{stem}/{name}.{options.audio_format}",
        text=clip.text,
        duration=round(clip.end - clip.start, 3),
        source=str(path),
        start=clip.start,
        end=clip.end,
        score=clip.score,
        speaker=clip.speaker,
        language=clip.language,
    )
    if clip.score < options.min_score:
        del row["file_name"]
    return row
