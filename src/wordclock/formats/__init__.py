"""File formats: one module each, with a `render(request)`, behind one table."""

from wordclock.formats.registry import FORMATS, Render, expand_formats, render, renderer
from wordclock.formats.writer import get_writer

__all__ = ["FORMATS", "Render", "expand_formats", "get_writer", "render", "renderer"]
