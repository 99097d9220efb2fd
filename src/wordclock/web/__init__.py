"""The pages that wordclock serves."""
