"""Aligning lyrics with a whole song, which tells one chorus from the next."""
