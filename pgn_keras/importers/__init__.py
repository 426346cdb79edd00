"""All knowledge of other programs' checkpoints."""
