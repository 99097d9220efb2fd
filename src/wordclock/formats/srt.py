"""SubRip."""

import re
from unicodedata import bidirectional

from wordclock.formats.highlight import screens
from wordclock.formats.render_input import RenderInput
from wordclock.formats.timestamps import JOINER, RIGHT_TO_LEFT_END, RIGHT_TO_LEFT_START, srt_stamp
from wordclock.text.unicode_scripts import RIGHT_TO_LEFT, is_mostly

# SubRip has no escapes. These would be read as a tag, an ASS code, an arrow or a time.
MARKUP = re.compile(r"<(?! ?\d)|\\(?=[Nnh{}]|$)|--(?=>)|\d:(?=\d+:\d+[.,]\d)")
# Players hand SubRip to an ASS renderer, which hides whatever stands in braces.
BRACES = str.maketrans("{}", "｛｝")


def escape(text: str) -> str:
    return MARKUP.sub(rf"\g<0>{JOINER}", text).translate(BRACES)


def _directed(line: str, plain: str) -> str:
    """Mark a right-to-left line as such, or players would misplace its full stop and Latin words."""
    if not is_mostly(RIGHT_TO_LEFT, plain):
        return line
    kinds = list(map(bidirectional, plain))
    is_safe = "L" not in kinds and {kinds[0], kinds[-1]} <= {"R", "AL", "NSM"}
    return line if is_safe else RIGHT_TO_LEFT_START + line + RIGHT_TO_LEFT_END


def render(request: RenderInput) -> str:
    blocks: list[str] = []
    for cue in request.cues():
        for start, end, lines in screens(cue, escape, request.options.highlight_words):
            # A bare number on a last line would be taken for the next cue's.
            text = "\n".join(map(_directed, lines, cue.texts)) + JOINER * (
                len(lines) > 1 and lines[-1].isdigit()
            )
            blocks.append(f"{len(blocks) + 1}\n{srt_stamp(start)} --> {srt_stamp(end)}\n{text}\n\n")
    return "".join(blocks)
