"""Text to TFRecords to batches. Nothing here knows a model."""
