"""The settings that all benchmarks share, and the functions that print their tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

DATA = Path(__file__).parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Settings:
    repeats: int
    seed: int
    cache: Path
    """The folder for the generated files."""


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print(f"| {' | '.join(header)} |\n|{' --- |' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()


def print_comparison(rows: Iterable[tuple[str, float, str, float]]) -> None:
    """Each row has a job, Colonnade's seconds, a peer, and its seconds."""
    cells = (
        [job, f"{ours:.3g} s", f"{peer} {theirs:.3g} s", f"{theirs / ours:,.2f}"] for job, ours, peer, theirs in rows
    )
    print_table(["Job", "Colonnade", "Peer", "Times as fast"], cells)
