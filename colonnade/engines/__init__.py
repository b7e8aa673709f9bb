"""Hosts simulated sites: in this process, or as Ray actors with workers of their own."""
