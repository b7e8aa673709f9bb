"""What an analyst sends and gets back: jobs and results, as plain data."""
