"""Results for a person: as text, and as a chart."""

from colonnade.display.results import render, scored
from colonnade.display.text import moment, printable, table
from coordinator.api.wording import count

__all__ = ["count", "moment", "printable", "render", "scored", "table"]
