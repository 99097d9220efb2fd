"""Makes the precise aligner's weights: `python -m training --help`."""
