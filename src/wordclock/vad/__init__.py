"""Voice activity detection: cheap evidence from loudness, and a segmentation network."""
