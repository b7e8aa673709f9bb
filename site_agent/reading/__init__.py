"""Turns a file, as people save it, into columns of numbers and text. It knows nothing of the disclosure rules."""
