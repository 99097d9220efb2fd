"""The classic aligner: DTW over Whisper's cross-attention, as in openai-whisper."""
