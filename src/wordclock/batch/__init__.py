"""Jobs over many files: output names, resuming, and Ray."""
