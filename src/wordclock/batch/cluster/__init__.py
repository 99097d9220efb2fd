"""A job's files spread over a Ray cluster."""
