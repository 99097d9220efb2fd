"""What the pipeline keeps of a recording, of a window and of a batch while they are heard."""
