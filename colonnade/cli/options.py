"""Command-line options that several commands share. Their defaults are the jobs' own."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, get_args

import click

from coordinator.jobs import Estimator, Fitting, Job, Loss, Measuring, Task

Command = Callable[..., None]


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _capacities(context: click.Context, option: click.Parameter, given: Sequence[str]) -> dict[str, float]:
    capacities = {}
    for text in given:
        name, _, amount = (part.strip() for part in text.rpartition("="))
        if name in capacities:
            raise click.BadParameter(f"{name!r} is given twice")
        try:
            capacities[name] = float(amount if name else "")
        except ValueError:
            raise click.BadParameter(f"{text!r} is not NAME=AMOUNT, such as bytes=64") from None
    return capacities


engine = click.option(
    "--engine", type=click.Choice(["ray", "inline"]), help="A process for each site, or all in one.  [default: ray]"
)
policy = click.option("--policy", metavar="FILE", help="Thresholds and spellings, in TOML.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
out = click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="A new folder for the results.")
detach = click.option("--detach", is_flag=True, help="With --federation: print the job's name, and do not wait.")
holdout = click.option("--holdout", default=Job.holdout, help="The share of rows kept for validation and test.")

member = _together(
    click.option("--federation", required=True, metavar="FILE", help="The coordinator's address and the certificates."),
    click.option("--key", required=True, metavar="FILE", help="Your private key."),
)

sites = _together(
    click.option("--site", "files", multiple=True, metavar="FILE", help="A site's CSV or Parquet file. Repeat it."),
    click.option("--federation", metavar="FILE", help="Use deployed sites, in place of --site."),
    click.option("--key", metavar="FILE", help="With --federation: your private key, as an analyst."),
    click.option("--label", metavar="COLUMN", help="What to predict. At least one site holds it."),
    click.option("--id", metavar="COLUMN", help="What matches rows across the sites.  [default: id, or as deployed]"),
    holdout,
    click.option("--task", type=click.Choice(get_args(Task)), help="Override what the label's values suggest."),
    engine,
    policy,
    detach,
)

measuring = _together(
    click.option(
        "--estimator",
        type=click.Choice(get_args(Estimator)),
        default=Measuring.estimator,
        help="Of mutual information: less its chance level, or plain.",
    ),
    click.option("--bins", default=Measuring.bins, help="For each column of numbers."),
)


def ranking(top: int) -> Callable[[Command], Command]:
    return _together(
        click.option("--top", default=top, help="How many features to rank."),
        click.option("--criterion", type=click.Choice(["mrmr"]), default="mrmr", expose_value=False),
        measuring,
    )


def fitting(l2: str) -> Callable[[Command], Command]:
    return _together(
        click.option("--loss", type=click.Choice(get_args(Loss)), help="By default, logistic for classes."),
        click.option("--l1", type=float, help="The lasso penalty.  [default: 0]"),
        click.option("--l2", type=float, help=f"The ridge penalty.  [default: {l2}]"),
        click.option("--max-rounds", type=int, help=f"Of block updates.  [default: {Fitting.max_rounds}]"),
    )


budget = _together(
    click.option("--catalog", metavar="FILE", help="A table of features and their costs."),
    click.option(
        "--capacity",
        "capacities",
        multiple=True,
        metavar="NAME=AMOUNT",
        callback=_capacities,
        help="The limit on one of the catalog's resources. Repeat it.",
    ),
    click.option("--gap", default=0.0, help="Stop once the best possible gain is proven within this share."),
    click.option("--time-limit", type=float, metavar="SECONDS", help="Stop with the best set so far."),
)
