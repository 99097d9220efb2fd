"""Whisper as a Recognizer."""
