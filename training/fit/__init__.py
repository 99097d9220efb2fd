"""Trains the fit score, on texts that are right or wrong by construction."""
