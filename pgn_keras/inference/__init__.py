"""A stored run as a summarizer. Nothing here imports from training."""
