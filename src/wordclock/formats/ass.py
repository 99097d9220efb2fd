"""Advanced SubStation Alpha, with karaoke timing when words are highlighted."""

from wordclock.formats.render_input import RenderInput
from wordclock.formats.stamps import JOINER, ass_stamp, centiseconds
from wordclock.subtitles.cue import Cue
from wordclock.subtitles.layout import lay_out
from wordclock.subtitles.text import one_line, uses
from wordclock.text.unicode_scripts import RIGHT_TO_LEFT

HEADER = """\
[Script Info]
ScriptType: v4.00+
PlayResX: {width}
PlayResY: {height}
WrapStyle: 0
ScaledBorderAndShadow: yes

[V4+ Styles]
Format: Name, Fontname, Fontsize, PrimaryColour, SecondaryColour, OutlineColour, BackColour, Bold, Italic, \
Underline, StrikeOut, ScaleX, ScaleY, Spacing, Angle, BorderStyle, Outline, Shadow, Alignment, MarginL, \
MarginR, MarginV, Encoding
Style: Default,Arial,66,{colour},&H00FFFFFF,&H00000000,&H80000000,0,0,0,0,100,100,0,0,1,3,1,2,60,60,\
{margin},{encoding}

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
"""
WHITE, YELLOW = "&H00FFFFFF", "&H0000D7FF"
ESCAPES = str.maketrans({"{": "｛", "}": "｝", "\\": "\\" + JOINER})


def _karaoke(cue: Cue) -> list[str]:
    # Edges are rounded before they are subtracted, so that errors do not add up along the cue.
    spans = iter([(centiseconds(start), centiseconds(end)) for start, end in cue.word_spans()])
    now, lines = centiseconds(cue.start), []
    for line in cue.lines:
        text = ""
        for piece, (start, end) in zip(line, spans, strict=False):
            pause = rf"{{\k{start - now}}}" if start > now else ""
            text += rf"{pause}{piece.lead}{{\k{end - start}}}{piece.text.translate(ESCAPES)}"
            now = end
        lines.append(text)
    return lines


def _event(cue: Cue, karaoke: bool) -> str:
    lines = (
        _karaoke(cue) if karaoke and cue.has_word_times else [text.translate(ESCAPES) for text in cue.texts]
    )
    speakers = dict.fromkeys(line[0].speaker for line in cue.lines)
    name = one_line(" / ".join(filter(None, speakers))).replace(",", ";")
    return f"Dialogue: 0,{ass_stamp(cue.start)},{ass_stamp(cue.end)},Default,{name},0,0,0,," + r"\N".join(
        lines
    )


def render(request: RenderInput) -> str:
    cues = lay_out(request.transcript, request.options, step=10)
    karaoke = request.options.highlight_words and any(cue.has_word_times for cue in cues)
    width, height, margin = (1080, 1920, 420) if request.options.style == "vertical" else (1920, 1080, 60)
    # With -1, libass orders a right-to-left line as a whole, not tag by tag.
    encoding = -1 if any(uses(RIGHT_TO_LEFT, text) for cue in cues for text in cue.texts) else 1
    colour = YELLOW if karaoke else WHITE
    header = HEADER.format(width=width, height=height, margin=margin, colour=colour, encoding=encoding)
    return header + "".join(_event(cue, karaoke) + "\n" for cue in cues)
