"""Timing a given text: the recognized text is compared with it, and gives way to it where they agree."""
