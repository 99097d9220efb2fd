"""Speech recognition: the Recognizer protocol, and a folder for each kind of model."""
