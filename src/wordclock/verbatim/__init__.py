"""Fillers and repeated words, which recognisers and scripts tidy away."""
