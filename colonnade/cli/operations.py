"""The commands that set up a federation: `identity`, `serve` and `check`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

import colonnade
from colonnade import display
from colonnade.cli import options
from colonnade.cli.progress import progress_display
from colonnade.cli.servers import as_a_server

_SECONDS = click.IntRange(1, 30 * 86_400)


@click.command()
@click.argument("name")
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The folder for the key and the certificate.",
)
@click.option(
    "--days", default=730, type=click.IntRange(1, 36_500), help="The number of days for which the certificate is valid."
)
def identity(name: str, out: Path, days: int) -> None:
    """Make a party's private key and certificate.

    Example: colonnade identity bank --out keys
    """
    from protocol.crypto.certificates import fingerprint

    key_file, certificate_file, certificate = colonnade.create_identity(name, out, days)
    click.echo(f"Private key  {display.printable(str(key_file))}  (keep it here, and show it to nobody)")
    click.echo(f"Certificate  {display.printable(str(certificate_file))}  (give it to every party)")
    click.echo(f"Valid until  {certificate.not_valid_after_utc:%Y-%m-%d}\nFingerprint  {fingerprint(certificate)}")


@click.command()
@options.member
@click.option(
    "--listen",
    metavar="HOST:PORT",
    help="The address to listen on.  [default: the federation's port, on every interface]",
)
@click.option(
    "--state",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The folder for the coordinator's jobs.  [default: hub.state, for the key hub.key]",
)
@click.option(
    "--wait", default=120, type=_SECONDS, metavar="SECONDS", help="How long to wait for a site that is not connected."
)
@click.option(
    "--step-limit",
    default=3600,
    type=_SECONDS,
    metavar="SECONDS",
    help="The time limit for one answer from a site, or for one solve.",
)
def serve(federation: str, key: str, listen: str | None, state: Path | None, wait: int, step_limit: int) -> None:
    """Run the coordinator.

    If the federation's address is a loopback one, then by default it listens only on that address.

    Example: colonnade serve --federation federation.toml --key hub.key
    """
    with as_a_server():
        colonnade.serve(federation, key, listen=listen, state=state, wait=wait, step_limit=step_limit)


@click.command()
@options.member
@click.option("--label", metavar="COLUMN", help="The label to check.  [default: those that the sites' policies name]")
@options.population
@options.holdout
@options.only("The sites to check, as for a job that uses these alone.  [default: all]")
@click.option("--policy", metavar="FILE", help="A site's policy file, to check that policy and its table too.")
@options.as_json
def check(
    federation: str,
    key: str,
    label: str | None,
    population: str | None,
    holdout: float,
    only: list[str] | None,
    policy: str | None,
    as_json: bool,
) -> None:
    """Find what would stop a job in a deployment.

    It checks certificates, connections and versions and, with an analyst's key, labels and ID overlap.

    Example: colonnade check --federation federation.toml --key risk.key
    """
    with progress_display() as progress:
        findings = colonnade.check(
            federation,
            key,
            label=label,
            population=population,
            holdout=holdout,
            only=only,
            policy=policy,
            progress=progress,
        )
    failures = sum(finding.verdict == "FAIL" for finding in findings)
    if as_json:
        click.echo(json.dumps({"ok": not failures, "findings": [*map(asdict, findings)]}, indent=2))
    else:
        rows = [[finding.verdict, finding.subject, finding.detail] for finding in findings]
        click.echo("\n".join(display.table(rows[0], rows[1:], "<<<")))
    if failures:
        raise click.ClickException(f"{display.count(failures, 'check')} failed")


COMMANDS = identity, serve, check
