"""What a run stores and what a command asks for. No TensorFlow."""
