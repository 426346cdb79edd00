"""Speed and memory. `python -m benchmarks --help` lists the measures."""
