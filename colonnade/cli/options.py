"""Command-line options that several commands share. Their defaults come from the job classes."""

import csv
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, get_args

import click

from coordinator.api.budget import Gains
from coordinator.api.jobs import Criterion, Estimator, Fitting, Job, Loss, Measuring, Task

Command = Callable[..., None]


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _by_name(context: click.Context, option: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    amounts = {}
    for text in given:
        name, _, amount = (part.strip() for part in text.rpartition("="))
        if name in amounts:
            raise click.BadParameter(f"{name!r} is given twice")
        if not name or not any(map(str.isdigit, amount)):
            raise click.BadParameter(f"{text!r} is not NAME=AMOUNT with a finite amount, such as bytes=64 or disk=2TB")
        amounts[name] = amount
    return amounts


def names(text: str) -> list[str]:
    """Split a comma-separated list of names. A name that contains a comma must be in quotes."""
    cells = next(csv.reader(text.splitlines(), skipinitialspace=True), [])
    return [name for name in cells if name.strip()]


def _lists(flag: str, metavar: str, help: str) -> Callable[[Any], Any]:
    def joined(context: click.Context, option: click.Parameter, given: Sequence[str]) -> list[str]:
        return [name for text in given for name in names(text)]

    return click.option(flag, multiple=True, metavar=metavar, callback=joined, help=help)


def _features(
    flag: str, help: str, more: str = " Give names, patterns such as 'bank.*', or a file of them."
) -> Callable[[Any], Any]:
    def gathered(context: click.Context, option: click.Parameter, given: Sequence[str]) -> list[str]:
        found = []
        for text in given:
            if text.startswith("@") or os.path.isfile(text):  # noqa: PTH113 (a long list would make Path raise)
                from colonnade.files.lists import read_names

                found += read_names(Path(text.removeprefix("@")))
            else:
                found += names(text)
        if given and not found:
            raise click.BadParameter("it contains no names")
        return found

    return click.option(flag, multiple=True, metavar="A,B,...|FILE", callback=gathered, help=help + more)


class _Penalty(click.ParamType[Any]):
    name = "float|auto"

    def convert(self, value: Any, option: click.Parameter | None, context: click.Context | None) -> Any:
        return "auto" if str(value).casefold() == "auto" else click.FLOAT.convert(value, option, context)


def id(default: str) -> Callable[[Any], Any]:
    def gathered(context: click.Context, option: click.Parameter, given: Sequence[str]) -> str | dict[str, str] | None:
        ids = dict(text.partition("=")[::2] if "=" in text else ("*", text) for text in given)
        if len(ids) < len(given):
            raise click.BadParameter("write a key of several columns as A,B, and a site's own as SITE=COLUMN")
        return ids.get("*") if ids.keys() <= {"*"} else ids

    about = f"The column or columns that match rows. Add SITE=A for a site that differs.  [default: {default}]"
    return click.option("--id", multiple=True, metavar="[SITE=]A[,B]", callback=gathered, help=about)


reading = _together(
    _features("--header", "The column names of a file that has none.", " Give them in order, or a file of them."),
    click.option(
        "--encoding", metavar="NAME", help="The encoding of a text file that is not in UTF-8.  [default: detected]"
    ),
    click.option(
        "--skip-rows", type=int, metavar="N", help="The number of rows above the header.  [default: detected]"
    ),
    click.option(
        "--date-format",
        metavar="FORMAT",
        help="The format of dates in strptime's codes, such as %y-%m-%d.  [default: detected]",
    ),
)
baseline = _features("--baseline", "The features in use today, to compare the chosen model with.")
splines = click.option(
    "--splines/--no-splines", default=None, help="Try spline terms, for non-linear effects.  [default: try]"
)
moved = _together(
    click.option("--policy", metavar="FILE", help="The simulation's policy file.  [default: as in the run]"),
    click.option(
        "--engine", type=click.Choice(["ray", "inline"]), help="How the simulated sites run.  [default: as in the run]"
    ),
    click.option("--federation", metavar="FILE", help="The federation file.  [default: as in the run]"),
    click.option("--key", metavar="FILE", help="Your private key.  [default: as in the run]"),
)
engine = click.option(
    "--engine",
    type=click.Choice(["ray", "inline"]),
    help="Run each site in its own process (ray), or all in this one (inline).  [default: ray]",
)
policy = click.option("--policy", metavar="FILE", help="A TOML file of disclosure thresholds and parse options.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
out = click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="A new folder for the results.")
detach = click.option("--detach", is_flag=True, help="With --federation: print the job's name, and do not wait.")
population = click.option(
    "--population",
    metavar="SITE|shared",
    help="Whose rows the job is about, or those that all sites share.  [default: the site with the most labels]",
)
holdout = click.option("--holdout", default=Job.holdout, help="The share of rows kept for validation and test.")


def only(help: str) -> Callable[[Any], Any]:
    def gathered(context: click.Context, option: click.Parameter, given: Sequence[str]) -> list[str] | None:
        return [name.strip() for text in given for name in names(text)] if given else None

    return click.option("--only", multiple=True, metavar="A,B,...", callback=gathered, help=help)


member = _together(
    click.option(
        "--federation",
        required=True,
        metavar="FILE",
        help="The federation file, with the coordinator's address and the certificates.",
    ),
    click.option("--key", required=True, metavar="FILE", help="Your private key."),
)

sites = _together(
    click.option(
        "--site", "files", multiple=True, metavar="FILE", help="A site's table, in any usual format. Repeat it."
    ),
    click.option("--federation", metavar="FILE", help="The federation file, to use deployed sites in place of --site."),
    click.option("--key", metavar="FILE", help="With --federation: your private key, as an analyst."),
    only("The sites that the job needs and uses.  [default: all]"),
    click.option("--label", metavar="COLUMN", help="The column to predict. At least one site must hold it."),
    id("id, or as deployed"),
    population,
    holdout,
    click.option("--group", metavar="COLUMN", help="Hold out whole groups of rows, such as households."),
    click.option("--date", metavar="COLUMN", help="Hold out the rows whose date in this column is --cutoff or later."),
    click.option("--cutoff", metavar="DATE", help="With --date: the first date to hold out, such as 2026-01-31."),
    click.option(
        "--task", type=click.Choice(get_args(Task)), help="The kind of label.  [default: inferred from its values]"
    ),
    engine,
    policy,
    detach,
)

measuring = _together(
    click.option(
        "--estimator",
        type=click.Choice(get_args(Estimator)),
        default=Measuring.estimator,
        help="How mutual information is estimated: corrected for chance, or the plain estimate.",
    ),
    click.option("--bins", default=Measuring.bins, help="The number of bins for each numeric column."),
)


def ranking(top: int) -> Callable[[Command], Command]:
    return _together(
        click.option("--top", default=top, help="The number of features to rank."),
        click.option(
            "--criterion",
            type=click.Choice(get_args(Criterion)),
            default="mrmr",
            help="How features are scored. jmi and cmim also find features that matter only together.",
        ),
        measuring,
        _features("--keep", "Features to rank first and never prune, even if flagged."),
        _features("--drop", "Features to leave out."),
    )


def fitting(l2: str) -> Callable[[Command], Command]:
    return _together(
        click.option(
            "--loss",
            type=click.Choice(get_args(Loss)),
            help="The loss to minimise.  [default: logistic for classes, squared for numbers]",
        ),
        click.option(
            "--l1", type=_Penalty(), help="The lasso penalty, or auto to choose it by validation.  [default: 0]"
        ),
        click.option("--l2", type=_Penalty(), help=f"The ridge penalty, or auto.  [default: {l2}]"),
        click.option(
            "--max-rounds",
            type=int,
            help=f"The most rounds of block updates in a fit.  [default: {Fitting.max_rounds}]",
        ),
    )


budget = _together(
    click.option("--catalog", metavar="FILE", help="A table of features and their costs."),
    click.option(
        "--capacity",
        "capacities",
        multiple=True,
        metavar="NAME=AMOUNT",
        callback=_by_name,
        help="The limit on a resource: one of the catalog's, or bytes or features. Repeat it.",
    ),
    _lists("--require", "A,B,...", "Features that must be selected."),
    _lists("--exclude", "A,B,...", "Features or variants that must not be selected."),
    click.option(
        "--gains",
        type=click.Choice(get_args(Gains)),
        default="joint",
        help="Measure the gain of the set as a whole (joint), or add up each feature's relevance (summed).",
    ),
    click.option(
        "--gap", default=0.0, help="Stop once the gain is proven to be within this share of the best possible."
    ),
    click.option(
        "--time-limit",
        type=float,
        metavar="SECONDS",
        help="Stop each solve after this long, with the best set found so far.",
    ),
)

questions = _together(
    _lists("--curve", "NAME[=FROM:TO]", "Show the best gain over a range of this resource's capacity."),
    _lists("--trade", "A,B", "For each amount of resource A, find the least of B that reaches the target."),
    _lists("--least", "NAME", "Find the least of this resource that reaches the target."),
    click.option(
        "--target",
        type=float,
        metavar="GAIN",
        help="The gain that --trade and --least must reach.  [default: the best set's]",
    ),
    click.option("--points", default=20, help="The number of points on each curve."),
    _lists(
        "--worth",
        "VARIANT",
        "Show the gain that a variant, or a feature such as a codec, adds, and the capacity that it saves.",
    ),
    click.option(
        "--price",
        "prices",
        multiple=True,
        metavar="NAME=PRICE[/UNIT]",
        callback=_by_name,
        help="Rank resources by the return on their next unit, as in disk=20/TB. Repeat it.",
    ),
    _lists("--why", "FEATURE", "Show what forcing this feature in would cost, and what it would displace."),
)

chart = click.option(
    "--chart", type=click.Path(path_type=Path), metavar="FILE", help="Draw the selection: .svg, .png or .pdf."
)
