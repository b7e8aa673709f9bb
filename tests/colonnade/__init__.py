"""Tests of the command line, the Python API and the files that users handle."""
