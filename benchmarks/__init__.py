"""Speed and memory, measured beside pooled tools. Run `python -m benchmarks --help`."""
