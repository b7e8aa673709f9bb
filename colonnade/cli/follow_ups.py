"""The analyst's commands that continue from a run folder."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from colonnade import display
from colonnade.cli import options
from colonnade.cli.output import Output, ScoreOutput
from colonnade.cli.submitting import detach_job, given, run_job, submit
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
@click.option("--top", type=int, help="The number of features to rank.  [default: as in the run]")
@options.only("The sites that the job needs and uses.  [default: as in the run]")
@options.baseline
@options.splines
@options.fitting("as in the run, or 1/n")
@options.moved
@options.detach
@options.out
@options.as_json
def prune(run_dir: Path, sheet: Path | None, out: Path | None, as_json: bool, detach: bool, **settings: Any) -> None:
    """Rank again with the review sheet's marks, and find the smallest adequate model.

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
@click.option(
    "--model",
    type=click.Choice(["chosen", "baseline", "selection"]),
    default="chosen",
    help="Which of the run's models to use.",
)
@click.option(
    "--out",
    type=_FILE,
    metavar="FILE",
    help="A new .csv or .parquet file for the scores.  [default: RUN_DIR/predictions.csv]",
)
@click.option(
    "--join",
    type=click.Path(exists=True, path_type=Path),
    metavar="FILE",
    help="Your own table. The scores get its IDs, written as it writes them.",
)
@click.option("--truth", metavar="FILE", help="Your own table of IDs and true labels, to evaluate the model against.")
@click.option("--plot", type=_FILE, metavar="FILE", help="Draw predicted against true values: .svg, .png or .pdf.")
@options.only("The sites that may be asked. Only those in the model are ever needed.  [default: all]")
@options.id("as in the run")
@options.moved
@options.detach
@options.as_json
def predict(
    run_dir: Path,
    model: Any,
    out: Path | None,
    join: Path | None,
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
    job = Predict(model=stored.model(model).name, only=settings.pop("only"))
    settings["sites"] = _by_site(settings["sites"], [site.site for site in stored.result.alignment.sites]) or None
    sites = _moved(run_dir, stored.sites, settings)
    if detach:
        detach_job(sites, job, as_json, bool(out or plot or truth or join))
        return
    output = ScoreOutput(as_json, out, run_dir / "predictions.csv", plot, join=join)
    output.check()
    if truth or plot:
        output = replace(output, truth=_truth(sites, truth, stored.job.label))
    output.deliver(run_job(sites, job, stored.models))
    if output.truth and isinstance(sites, SiteFiles) and not settings["sites"]:
        click.echo(
            "Note: these are the run's own rows, and most were used in training, so the score is optimistic.", err=True
        )


COMMANDS = prune, predict


def _moved(run_dir: Path, sites: SiteFiles | FederationFiles, settings: dict[str, Any]) -> SiteFiles | FederationFiles:
    """Return the run's sites, with any paths and options from the command line in place of the stored ones."""
    if misplaced := given(settings).keys() - vars(sites).keys():
        kind = "simulated" if isinstance(sites, SiteFiles) else "deployed"
        raise click.UsageError(
            f"{run_dir} is a {kind} run, so --{min(misplaced).replace('sites', 'site')} does not apply"
        )
    sites = replace(sites, **given(settings))
    for option in ("policy", "federation", "key"):
        file = getattr(sites, option, None)
        if isinstance(file, str) and not settings[option] and not Path(file).exists():
            raise ColonnadeError(
                f"the run's {option} file {file} is no longer there; give its new path with --{option}"
            )
    return sites


def _with_moved_files(stored: runs.RunFolder, files: Sequence[str]) -> dict[str, str]:
    """Return every site's table, in the run's order. A site that is not given a new file keeps its stored one."""
    from colonnade.files.sources import by_site

    names = [site.site for site in stored.result.alignment.sites]
    own = by_site(stored.sites.sites) if isinstance(stored.sites, SiteFiles) and stored.sites.sites else {}
    tables = own | _by_site(files, names)
    if isinstance(stored.sites, SiteFiles) and (lacking := [name for name in names if name not in tables]):
        raise ColonnadeError(f"the run's sites were tables in memory, so give --site {lacking[0]}=FILE too")
    return {name: str(tables[name]) for name in names if name in tables}


def _truth(sites: SiteFiles | FederationFiles, file: str | None, label: str) -> "Truth":
    """Read the true labels from `file`, or else from the simulated sites' tables."""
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
    """Match each file to a site: the one in NAME=FILE, or else the one in the file's name, as in bank_new.csv."""
    named: dict[str, str] = {}
    for text in files:
        site = next((site for site in sites if text.startswith(f"{site}=")), None)
        file = text.removeprefix(f"{site}=") if site else text
        matches = [each for each in sites if each.casefold() in Path(file).stem.casefold()]
        matches = [each for each in matches if not any(each != other and each in other for other in matches)]
        site = site or (matches[0] if len(matches) == 1 else None)
        if site is None or site in named:
            raise click.UsageError(
                f"cannot tell which site {file} is for; give one --site NAME=FILE for each of {', '.join(sites)}"
            )
        named[site] = file
    return named
