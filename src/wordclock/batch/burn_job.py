"""`burn`: a video with captions in its picture, or with a subtitle track."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wordclock.batch.footage import Footage, FootageSettings
from wordclock.colours import in_hdr
from wordclock.errors import InputError
from wordclock.formats import ass, render
from wordclock.formats.timestamps import ass_stamp
from wordclock.media.caption_writer import soft_extension, write_burnt, write_soft
from wordclock.media.ffmpeg_program import find_ffmpeg
from wordclock.media.fonts import FONT_FILES, FontWatch, font_family
from wordclock.media.picture import Picture
from wordclock.options import WriterOptions
from wordclock.outputs import writing_output
from wordclock.subtitles.broadcast import for_recording
from wordclock.subtitles.layout import lay_out
from wordclock.subtitles.segment_text import written_language
from wordclock.terminal import Progress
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
    settings, path = FootageSettings.of_call(options | {"model": model}, progress, "soft"), Path(recording)
    return caption_footage(Footage(path, Path(output_dir, path.stem), settings), soft)


def caption_footage(footage: Footage, soft: bool) -> Path:
    if not (picture := footage.picture):
        raise InputError(f"{footage.path}: it has no picture to put captions on")
    # Whatever is missing is said before the time of a transcription is spent.
    find_ffmpeg()
    # A timecode would move the captions off the picture that they are drawn on.
    options = for_recording(replace(footage.settings.writer, start_timecode=None), footage.path)
    font_file = Path(options.font) if options.font.lower().endswith(FONT_FILES) else None
    options = replace(options, font=font_family(font_file)) if font_file else options
    transcript = footage.transcript()
    if not transcript["text"].strip():
        raise InputError(f"{footage.path}: it has no words to show")
    total, report = max(transcript["duration"], picture.seconds), footage.progress("captioning")

    def progress(seconds: float) -> None:
        report(min(seconds, total), total)

    if soft:
        path = _add_track(footage, transcript, options, progress)
    else:
        watch = FontWatch(None if font_file or options.font == WriterOptions.font else options.font)
        script, encoder = _script(transcript, options, picture), footage.settings.encoder
        with writing_output(path := footage.output("captioned.mp4")) as scratch:
            write_burnt(footage.recording, picture, script, font_file, scratch, encoder, progress, watch)
    progress(total)
    return path


def _add_track(
    footage: Footage, transcript: Transcript, options: WriterOptions, progress: Callable[[float], None]
) -> Path:
    languages = Counter(map(written_language(transcript), transcript["segments"]))
    language, subtitles = three_letter_code(languages.most_common()[0][0]), render("srt", transcript, options)
    extension = soft_extension(footage.recording, footage.path.suffix[1:])
    with writing_output(path := footage.output(f"captioned.{extension}")) as scratch:
        write_soft(footage.recording, str(subtitles), language, scratch, extension, progress)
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
