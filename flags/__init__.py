"""The command line: absl flags and presets in, a `Command` out."""
