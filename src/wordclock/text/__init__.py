"""Languages, Unicode scripts, splitting and comparing words, and the markup of scripts."""
