"""Languages, Unicode scripts, and splitting text into words."""
