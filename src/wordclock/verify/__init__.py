"""Checks of a text against its sound."""
