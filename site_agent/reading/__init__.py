"""Reads a table file into columns of numbers and text. Nothing here depends on the disclosure rules."""
