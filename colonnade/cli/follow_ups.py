"""The analyst's commands that carry on from a run folder."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from colonnade import display
from colonnade.cli import options
from colonnade.cli.output import Output, ScoreOutput
from colonnade.cli.submitting import given, leave, outcome, submit
from colonnade.files import runs
from colonnade.files.runs import FederationFiles, SiteFiles
from coordinator.api.jobs import Predict
from protocol.errors import ColonnadeError

if TYPE_CHECKING:
    from colonnade.truth import Truth

_run_dir = click.argument("run_dir", type=click.Path(path_type=Path))
_FILE = click.Path(path_type=Path)


@click.command()
@_run_dir
@click.option(
    "--site",
    "sites",
    multiple=True,
    metavar="[NAME=]FILE",
    help="A simulated site's table, if it has moved. Repeat it.",
)
@click.option("--sheet", type=_FILE, metavar="FILE", help="The marked sheet, if it is not in the run folder.")
@click.option("--top", type=int, help="How many features to rank. By default, as stored.")
@options.baseline
@options.splines
@options.fitting("as stored, or 1/n")
@options.moved
@options.detach
@options.out
@options.as_json
def prune(run_dir: Path, sheet: Path | None, out: Path | None, as_json: bool, detach: bool, **settings: Any) -> None:
    """Rank again as the review sheet says, and find the smallest adequate model.

    Example: colonnade prune runs/first
    """
    stored = runs.load(run_dir)
    marks = stored.review(sheet)
    places = {name: settings.pop(name) for name in ("sites", "policy", "engine", "federation", "key")}
    places["sites"] = _with_moved_files(stored, places["sites"]) if places["sites"] else None
    sites = _moved(run_dir, stored.sites, places)
    counts = " and ".join(f"{len(marks.marked(mark))} {mark}" for mark in ("keep", "drop"))
    said = f"Read {marks.file}: {counts}." if marks.file else "No review sheet has a new mark."
    job = stored.pruning(marks, **given(settings | {"baseline": settings["baseline"] or None}))
    try:
        submit(sites, job, Output(as_json, out, run_dir / "pruned"), detach)
    except ColonnadeError as error:
        raise marks.locate(error) from None
    click.echo(display.printable(said), err=True)


@click.command()
@_run_dir
@click.option(
    "--site",
    "sites",
    multiple=True,
    metavar="[NAME=]FILE",
    help="A simulated site's rows to score. Repeat it. By default, the run's own files.",
)
@click.option("--model", type=click.Choice(["chosen", "baseline", "selection"]), default="chosen", help="Of a run.")
@click.option("--out", type=_FILE, metavar="FILE", help="A new .csv or .parquet.  [default: RUN_DIR/predictions.csv]")
@click.option("--truth", metavar="FILE", help="Your own table of IDs and true labels, to score the model on.")
@click.option("--plot", type=_FILE, metavar="FILE", help="Draw predicted against true values: .svg, .png or .pdf.")
@options.id("as stored")
@options.moved
@options.detach
@options.as_json
def predict(
    run_dir: Path,
    model: Any,
    out: Path | None,
    truth: str | None,
    plot: Path | None,
    as_json: bool,
    detach: bool,
    **settings: Any,
) -> None:
    """Score new rows with the model of a `run`, `prune` or `train`.

    A deployed site scores the table that its policy names, once its operator has approved.

    Example: colonnade predict runs/first --site new/bank.csv --site new/telecom.csv --out scores.csv
    """
    stored = runs.load(run_dir)
    job = Predict(model=stored.model(model).name)
    settings["sites"] = _by_site(settings["sites"], [site.site for site in stored.result.alignment.sites]) or None
    sites = _moved(run_dir, stored.sites, settings)
    if detach:
        leave(sites, job, as_json, bool(out or plot or truth))
        return
    output = ScoreOutput(as_json, out, run_dir / "predictions.csv", plot)
    output.check()
    if truth or plot:
        output = replace(output, truth=_truth(sites, truth, stored.job.label))
    output.deliver(outcome(sites, job, stored.models))
    if output.truth and isinstance(sites, SiteFiles) and not settings["sites"]:
        click.echo(
            "Note: these are the run's own rows, and most trained the model, so the score flatters it.", err=True
        )


COMMANDS = prune, predict


def _moved(run_dir: Path, sites: SiteFiles | FederationFiles, settings: dict[str, Any]) -> SiteFiles | FederationFiles:
    if misplaced := given(settings).keys() - vars(sites).keys():
        kind = "simulated" if isinstance(sites, SiteFiles) else "deployed"
        raise click.UsageError(
            f"{run_dir} is a {kind} run, so --{min(misplaced).replace('sites', 'site')} does not apply"
        )
    sites = replace(sites, **given(settings))
    for option in ("policy", "federation", "key"):
        file = getattr(sites, option, None)
        if isinstance(file, str) and not settings[option] and not Path(file).exists():
            raise ColonnadeError(f"the run's {option} file {file} is no longer there; give its place with --{option}")
    return sites


def _with_moved_files(stored: runs.RunFolder, files: Sequence[str]) -> dict[str, str]:
    """Every site's table, in the run's order. A site that is given no file keeps its own."""
    from colonnade.files.sources import by_site

    names = [site.site for site in stored.result.alignment.sites]
    own = by_site(stored.sites.sites) if isinstance(stored.sites, SiteFiles) and stored.sites.sites else {}
    tables = own | _by_site(files, names)
    if isinstance(stored.sites, SiteFiles) and (lacking := [name for name in names if name not in tables]):
        raise ColonnadeError(f"the run's sites were tables in memory, so give --site {lacking[0]}=FILE too")
    return {name: str(tables[name]) for name in names if name in tables}


def _truth(sites: SiteFiles | FederationFiles, file: str | None, label: str) -> "Truth":
    """From `file`, or else from a simulation's own."""
    from colonnade.files.sources import by_site, for_site
    from colonnade.truth import Truth
    from site_agent.governance.policy_files import parse_options

    policy, own = (sites.policy, by_site(sites.sites)) if isinstance(sites, SiteFiles) else (None, {})
    if file:
        id = next(iter(sites.id.values())) if isinstance(sites.id, Mapping) else sites.id or "id"
        return Truth.read([(file, id, replace(parse_options(policy), header=(), skip_rows=None))], label)
    tables = ((each, for_site(sites.id or "id", name), parse_options(policy, name)) for name, each in own.items())
    return Truth.read(tables, label)


def _by_site(files: Sequence[str], sites: Sequence[str]) -> dict[str, str]:
    """A file is for the site that it is given with, or else for the one in its name, as in bank_new.csv."""
    named: dict[str, str] = {}
    for text in files:
        site = next((site for site in sites if text.startswith(f"{site}=")), None)
        file = text.removeprefix(f"{site}=") if site else text
        held = [each for each in sites if each.casefold() in Path(file).stem.casefold()]
        held = [each for each in held if not any(each != other and each in other for other in held)]
        site = site or (held[0] if len(held) == 1 else None)
        if site is None or site in named:
            raise click.UsageError(
                f"cannot tell which site {file} is for; give one --site NAME=FILE for each of {', '.join(sites)}"
            )
        named[site] = file
    return named
