"""Tests of each kind of job, mostly on simulated sites."""
