"""SubRip."""

import re

from wordclock.formats.highlight import screens
from wordclock.formats.request import Request
from wordclock.formats.stamps import JOINER, srt_stamp

# SubRip has no escapes. These would be read as a tag, an ASS code, an arrow or a time.
MARKUP = re.compile(r"<(?! ?\d)|\\(?=[Nnh{}]|$)|--(?=>)|\d:(?=\d+:\d+[.,]\d)")
# Players hand SubRip to an ASS renderer, which hides whatever stands in braces.
BRACES = str.maketrans("{}", "｛｝")


def escape(text: str) -> str:
    return MARKUP.sub(rf"\g<0>{JOINER}", text).translate(BRACES)


def render(request: Request) -> str:
    blocks: list[str] = []
    for cue in request.cues():
        for start, end, lines in screens(cue, escape, request.options.highlight_words):
            # A bare number on a last line would be taken for the next cue's.
            text = "\n".join(lines) + JOINER * (len(lines) > 1 and lines[-1].isdigit())
            blocks.append(f"{len(blocks) + 1}\n{srt_stamp(start)} --> {srt_stamp(end)}\n{text}\n\n")
    return "".join(blocks)
