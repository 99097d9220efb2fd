"""New times for the cues of a subtitle file."""
