"""Tests of the whole system: real processes, networks and recorded traffic."""
