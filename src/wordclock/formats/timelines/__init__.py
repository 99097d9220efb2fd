"""Timelines for editing programs: one module each, with a `render(timeline)`."""
