"""Timing a given text: what the model hears is compared with it, and gives way to it where they agree."""
