"""Tests of what a site reads, remembers and lets out."""
