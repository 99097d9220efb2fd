"""Advanced SubStation Alpha: plain cues, karaoke timing, or only the spoken word in colour."""

from contextlib import suppress
from pathlib import Path

from wordclock.colours import rgb
from wordclock.errors import InputError
from wordclock.formats.ass_look import LANDSCAPE, PORTRAIT, Look, look_of
from wordclock.formats.render_input import RenderInput
from wordclock.formats.timestamps import JOINER, ass_stamp, centiseconds
from wordclock.options import WriterOptions
from wordclock.subtitles.cue import Cue
from wordclock.subtitles.layout import lay_out
from wordclock.text.spacing import one_line
from wordclock.text.unicode_scripts import RIGHT_TO_LEFT, uses

HEADER = """\
[Script Info]
ScriptType: v4.00+
PlayResX: {look.width}
PlayResY: {look.height}
WrapStyle: 0
ScaledBorderAndShadow: yes
YCbCr Matrix: None

[V4+ Styles]
Format: Name, Fontname, Fontsize, PrimaryColour, SecondaryColour, OutlineColour, BackColour, Bold, Italic, \
Underline, StrikeOut, ScaleX, ScaleY, Spacing, Angle, BorderStyle, Outline, Shadow, Alignment, MarginL, \
MarginR, MarginV, Encoding
Style: Default,{font},{look.size},&H00{primary},&H00{secondary},&H00{outline},&H80000000,{bold},0,0,0,\
100,100,0,0,1,{look.outline:g},1,{look.alignment},{look.side},{look.side},{look.margin},{encoding}

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
"""
FLICKER = 120  # ms; a word keeps its colour through a shorter pause
ESCAPES = str.maketrans({"{": "｛", "}": "｝", "\\": "\\" + JOINER})
LIBASS_ESCAPES = ESCAPES | str.maketrans({"{": r"\{", "}": r"\}"})  # other renderers have none for braces

Escapes = dict[int, str]


def _karaoke(cue: Cue, escapes: Escapes) -> list[str]:
    # Edges are rounded before they are subtracted, so that errors do not add up along the cue.
    spans = iter([(centiseconds(start), centiseconds(end)) for start, end in cue.word_spans()])
    now, lines = centiseconds(cue.start), []
    for line in cue.lines:
        text = ""
        for piece, (start, end) in zip(line, spans, strict=False):
            pause = rf"{{\k{start - now}}}" if start > now else ""
            text += rf"{pause}{piece.lead}{{\k{end - start}}}{piece.text.translate(escapes)}"
            now = end
        lines.append(text)
    return lines


def _spoken_in_colour(cue: Cue, plain: str, marked: str, escapes: Escapes) -> list[str]:
    """Return lines in which each word changes colour for its own time, so that a cue stays one event."""
    spans, origin = cue.word_spans(), 10 * centiseconds(cue.start)
    following = [start for start, _ in spans[1:]] + [cue.end]
    tags = []
    for (start, end), after in zip(spans, following, strict=True):
        on, off = start - origin, (after if after - end < FLICKER else end) - origin
        # A change that ends at 0 would take the whole event.
        opening = rf"\c&H{plain}&\t({on},{on},\c&H{marked}&)" if on > 0 else rf"\c&H{marked}&"
        tags.append(rf"{{{opening}\t({max(off, 1)},{max(off, 1)},\c&H{plain}&)}}")
    return [
        "".join(piece.lead + tags.pop(0) + piece.text.translate(escapes) for piece in line)
        for line in cue.lines
    ]


def _bgr(colour: str) -> str:
    return rgb(colour)[::-1].hex().upper()


def _event(cue: Cue, options: WriterOptions, look: Look, escapes: Escapes) -> str:
    if cue.has_word_times and options.style == "social":
        lines = _spoken_in_colour(cue, _bgr(options.color), _bgr(options.highlight_color), escapes)
    elif cue.has_word_times and options.highlight_words:
        lines = _karaoke(cue, escapes)
    else:
        lines = [text.translate(escapes) for text in cue.texts]
    size = look.size_for(cue.texts) if _needs_fitting(cue, options) else look.size
    text = rf"{{\fs{size}}}" * (size < look.size) + r"\N".join(lines)
    speakers = dict.fromkeys(line[0].speaker for line in cue.lines)
    name = one_line(" / ".join(filter(None, speakers))).replace(",", ";")
    return f"Dialogue: 0,{ass_stamp(cue.start)},{ass_stamp(cue.end)},Default,{name},0,0,0,,{text}\n"


def _needs_fitting(cue: Cue, options: WriterOptions) -> bool:
    """Return whether a wide cue is to be drawn smaller. A player wraps lines too, but only at spaces."""
    return (options.style == "social" and not options.font_size) or any(" " not in text for text in cue.texts)


def script(
    cues: list[Cue], options: WriterOptions, picture: tuple[int, int], escapes: Escapes = ESCAPES
) -> str:
    """Return the file for a picture of this width and height."""
    look = look_of(options, picture)
    karaoke = (
        options.highlight_words and options.style != "social" and any(cue.has_word_times for cue in cues)
    )
    header = HEADER.format(
        look=look,
        font=one_line(options.font).replace(",", " "),
        primary=_bgr(options.highlight_color if karaoke else options.color),
        secondary=_bgr(options.color),
        outline=_bgr(options.outline_color),
        bold=-look.is_bold,
        # With -1, libass orders a right-to-left line as a whole, not tag by tag.
        encoding=-1 if any(uses(RIGHT_TO_LEFT, text) for cue in cues for text in cue.texts) else 1,
    )
    return header + "".join(_event(cue, options, look, escapes) for cue in cues)


def _picture_size(media: Path | None, style: str) -> tuple[int, int]:
    """Return the size of the recording's picture, or the style's usual one."""
    size = PORTRAIT if style in ("vertical", "social") else LANDSCAPE
    if media and media.is_file():
        from wordclock.media.picture import read_picture
        from wordclock.media.recording import open_recording

        with suppress(InputError):
            if picture := read_picture(open_recording(media)):
                size = picture.shown_size
    return PORTRAIT if style == "vertical" and size[0] > size[1] else size  # it is yet to be cropped


def render(request: RenderInput) -> str:
    cues = lay_out(request.transcript, request.options, step=10)
    return script(cues, request.options, _picture_size(request.media, request.options.style))
