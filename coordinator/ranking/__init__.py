"""Ranks features by mutual information, flags leaks, and finds near-copies."""
