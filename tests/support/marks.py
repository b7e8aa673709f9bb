"""Keeps a sample of an expensive test's cases in the quick suite."""

import pytest


def slow_except(quick, values):
    """Values for one argument of `parametrize`, of which all but those in `quick` are marked slow."""
    assert all(value in values for value in quick)
    return [value if value in quick else pytest.param(value, marks=pytest.mark.slow) for value in values]
