"""What Python programs and the command line both call."""
