"""Cutting a recording into windows, and merging their overlaps."""
