"""Markdown: paragraphs, with the speaker's name in bold before each turn."""

import re

from wordclock.formats.paragraphs import Paragraph, paragraphs
from wordclock.formats.render_input import RenderInput

# The marks that mean something in CommonMark or in its common dialects, where they could mean it.
MARKUP = re.compile(
    r"[\\`*\[\]<~|^{]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|(?<!\S)[#@]|=(?==)"
    r"|:(?=//|[a-z_]+:)|(?<=\bwww)\."  # links and emoji
    r"|^[-+>:=%]"
)
LIST_NUMBER = re.compile(r"^(\d+)(?=[.)](?: |$))")
ESCAPED = re.compile(r"\\([!-/:-@\[-`{-~])")
LABEL_OR_STAMP = re.compile(r"\s*(?:\*\*[^\n]+?:\*\* |\[\d\d+:\d\d:\d\d\] )")


def escaped(text: str) -> str:
    text = LIST_NUMBER.sub(r"\1\\", MARKUP.sub(r"\\\g<0>", text))
    return text.replace("$", r"\$") if text.count("$") > 1 else text  # a pair of them encloses a formula


def unescaped(text: str) -> str:
    return ESCAPED.sub(r"\1", text)


def _line(paragraph: Paragraph) -> str:
    label = paragraph.label and f"**{escaped(paragraph.label)}**"
    parts = "#" * paragraph.is_heading, paragraph.stamp, label, escaped(paragraph.text)
    return " ".join(filter(None, parts)) + "\n"


def render(request: RenderInput) -> str:
    return "\n".join(map(_line, paragraphs(request.transcript, request.options)))
