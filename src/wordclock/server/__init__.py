"""The OpenAI audio API over one loaded model."""
