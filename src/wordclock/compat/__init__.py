"""openai-whisper's functions, on top of wordclock's engine."""
