"""Mutual information, and the ranking of features by it."""
