"""Runs Colonnade and its peers side by side, and prints the tables of docs/speed.md and docs/scale.md."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import click

from benchmarks import growth, jobs, one_table, partners, steps
from benchmarks.settings import Settings

PARTS = {
    "jobs": jobs.targets,
    "partners": partners.report,
    "steps": steps.targets,
    "one-table": one_table.targets,
    "shapes": jobs.shapes,
    "growth": growth.report,
    "xl": jobs.extra_large,
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--repeats", default=3, show_default=True, help="The longest jobs run once.")
@click.option("--seed", default=0, show_default=True)
@click.option("--cache", type=Path, default=Path(tempfile.gettempdir(), "colonnade-workloads"), show_default=True)
def main(parts: Sequence[str], repeats: int, seed: int, cache: Path) -> None:
    """Run the named parts, or all. The peers need the `benchmarks` extra, and Rscript with praznik on the PATH."""
    for part in parts or PARTS:
        PARTS[part](Settings(repeats, seed, cache.absolute()))


if __name__ == "__main__":
    main()
