"""`burn`: a video with captions in its picture, or with a subtitle track."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wordclock.batch.edit_jobs import Footage, Settings
from wordclock.batch.saved_transcripts import Progress
from wordclock.colours import in_hdr
from wordclock.errors import InputError
from wordclock.formats import ass, render
from wordclock.formats.stamps import ass_stamp
from wordclock.media.caption_writer import soft_extension, write_burnt, write_soft
from wordclock.media.ffmpeg_program import find_ffmpeg
from wordclock.media.fonts import FONT_FILES, FontWatch, font_family
from wordclock.media.picture import Picture
from wordclock.options import WriterOptions
from wordclock.outputs import writing_output
from wordclock.subtitles.layout import lay_out
from wordclock.subtitles.pieces import written_language
from wordclock.text.languages import three_letter_code
from wordclock.transcript import Transcript

if TYPE_CHECKING:
    from wordclock.api import Model

COLOURS = "color", "highlight_color", "outline_color"


def burn(
    recording: str | PathLike[str],
    output_dir: str | PathLike[str] = ".",
    *,
    soft: bool = False,
    model: "Model | str | None" = None,
    progress: Progress | None = None,
    **options: Any,
) -> Path:
    """Caption a video, as `wordclock burn` does, and return the new file. `options` are its other flags."""
    settings, path = Settings.of_call(options | {"model": model}, progress), Path(recording)
    return caption_footage(Footage(path, Path(output_dir, path.stem), settings), soft)


def caption_footage(footage: Footage, soft: bool) -> Path:
    if not (picture := footage.picture):
        raise InputError(f"{footage.path}: it has no picture to put captions on")
    # Whatever is missing is said before the time of a transcription is spent.
    find_ffmpeg()
    options = footage.settings.writer
    font_file = Path(options.font) if options.font.lower().endswith(FONT_FILES) else None
    options = replace(options, font=font_family(font_file)) if font_file else options
    transcript = footage.transcript()
    if not transcript["text"].strip():
        raise InputError(f"{footage.path}: it has no words to show")
    total, report = max(transcript["duration"], picture.seconds), footage.progress("captioning")

    def progress(seconds: float) -> None:
        report(min(seconds, total), total)

    recording = footage.recording
    extension = soft_extension(recording, footage.path.suffix[1:]) if soft else "mp4"
    with writing_output(path := footage.output(f"captioned.{extension}")) as scratch:
        if soft:
            language = three_letter_code(
                written_language(transcript)({**transcript["segments"][0], "language": ""})
            )
            write_soft(
                recording, str(render("srt", transcript, options)), language, scratch, extension, progress
            )
        else:
            script = _script(transcript, options, picture)
            watch = FontWatch(None if font_file or options.font == WriterOptions.font else options.font)
            write_burnt(
                recording, picture, script, font_file, scratch, footage.settings.encoder, progress, watch
            )
    progress(total)
    return path


def _script(transcript: Transcript, options: WriterOptions, picture: Picture) -> str:
    """Return the subtitles, and every letter of them drawn out of sight, to find a missing font at once."""
    if transfer := picture.hdr:
        colours: dict[str, Any] = {name: in_hdr(getattr(options, name), transfer) for name in COLOURS}
        options = replace(options, **colours)
    cues = lay_out(transcript, options, step=10)
    letters = " ".join(sorted(filter(str.isalnum, set("".join(text for cue in cues for text in cue.texts)))))
    end = ass_stamp(round(1000 * (max(picture.start, 0) + 0.1)))
    trial = rf"Dialogue: 1,{ass_stamp(0)},{end},Default,,0,0,0,,{{\an2\q2\fs2\pos(0,-100)}}{letters}"
    return f"{ass.script(cues, options, picture.shown_size, ass.LIBASS_ESCAPES)}{trial}\n"
