"""Results for a person: as text, and as a chart."""

from colonnade.display.results import render, scored
from colonnade.display.text import count, moment, printable, table

__all__ = ["count", "moment", "printable", "render", "scored", "table"]
