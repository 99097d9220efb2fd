"""Changing a finished transcript, without a model."""
