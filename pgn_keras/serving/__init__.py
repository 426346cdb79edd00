"""An HTTP server that speaks TensorFlow Serving's REST calls, and has a page for people."""
