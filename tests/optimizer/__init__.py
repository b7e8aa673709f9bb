"""Tests of the mathematics, with no site and no file."""
