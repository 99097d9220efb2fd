"""A parser for each kind of file that holds text. `formats.reading` chooses among them by content."""
