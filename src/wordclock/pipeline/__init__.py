"""From audio to transcripts: jobs offer tasks, the scheduler batches them, and routes do the work."""
