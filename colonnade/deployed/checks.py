"""Finds what would stop a job in a deployment, without running one. Each failure says how to fix it."""

import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from colonnade.deployed.connection import Connection
from colonnade.deployed.deployment import Deployment
from colonnade.display import count
from colonnade.parameters import SHARED
from coordinator.api.jobs import Check, Job, as_sites
from coordinator.api.progress import Progress, quiet
from coordinator.api.results import CheckResult
from coordinator.api.signatures import public
from coordinator.sites import choose_sites
from protocol import service_pb2
from protocol.crypto import certificates
from protocol.errors import ColonnadeError
from protocol.transport import calls
from protocol.transport.roster import Member, Party

_SECONDS_FOR_SITES = 10  # Sites may be starting, or waiting between two attempts to connect.
_DAYS_OF_NOTICE = 30
_LOW_OVERLAP = 0.5  # The share of the smallest table below which the shared rows get a warning.

Site = service_pb2.Overview.Site


@dataclass(frozen=True)
class Finding:
    verdict: Literal["ok", "warn", "FAIL", "skip"]
    subject: str
    detail: str


@public(SHARED, Job)
def check(
    federation: str,
    key: str,
    *,
    label: str | None = None,
    population: str | None = None,
    holdout: float = Check.holdout,
    only: Sequence[str] | None = None,
    policy: str | None = None,
    progress: Progress = quiet,
) -> list[Finding]:
    """Check a deployment's certificates, connections and versions.

    With an analyst's key, it also checks the labels and the overlap of the sites' IDs.

    Parameters
    ----------
    label : str
        The label to check. By default, the labels that the sites' policies name.
    only : str or list of str
        The sites to check, as for a job that uses these alone. By default, all.
    policy : path
        At a site, its policy file. The policy and its table are then checked too.

    Returns
    -------
    list of Finding
        Each has a `verdict` ("ok", "warn", "FAIL" or "skip"), a `subject` and a `detail`.
    """
    return list(_examine(federation, key, label, population, holdout, as_sites(only), policy, progress))


def _examine(
    federation: str,
    key: str,
    label: str | None,
    population: str | None,
    holdout: float,
    only: Sequence[str] | None,
    policy: str | None,
    progress: Progress,
) -> Iterator[Finding]:
    try:
        member = Member.read(federation, key)
    except ColonnadeError as error:
        yield Finding("FAIL", "identity", str(error))
        return
    if Path(key).stat().st_mode & 0o077:
        yield Finding("FAIL", "identity", f"other users may read or change {key}; give it mode 600")
    else:
        yield Finding("ok", "identity", f"you are {member.party}")
    for party in member.roster.parties:
        if party.role != "site" or only is None or party.name in only:
            yield _certificate(party)
    if policy:
        yield from _own_site(policy)

    sites = yield from _connections(member, only, progress)
    labels = [label] if label else _named_labels(sites)
    if not sites or any(site.absence for site in sites):
        yield Finding("skip", "labels, overlap", "they need the coordinator and every site, or every site in --only")
    elif member.party.role != "analyst":
        yield Finding("skip", "labels, overlap", "they need an analyst's key")
    elif not labels:
        yield Finding("skip", "labels, overlap", "no policy names a label outright; give --label")
    else:
        with Deployment(federation, key, progress=progress) as deployment:
            for each in labels:
                yield from _rows(deployment, Check(label=each, population=population, holdout=holdout, only=only))


def _certificate(party: Party) -> Finding:
    try:
        party.check_dates()
    except ColonnadeError as error:
        return Finding("FAIL", "certificate", str(error))
    end = party.certificate.not_valid_after_utc
    if (end - datetime.now(UTC)).days < _DAYS_OF_NOTICE:
        return Finding("warn", "certificate", f"that of {party} expires on {end:%Y-%m-%d}; make and share a new one")
    return Finding("ok", "certificate", f"{certificates.fingerprint(party.certificate)}  until {end:%Y-%m-%d}  {party}")


def _own_site(file: str) -> Iterator[Finding]:
    """Check a site's policy, and read every offered column as a job would."""
    from protocol.patterns import matching
    from site_agent.governance.ledger import Ledger
    from site_agent.governance.policy_files import read_policy
    from site_agent.rows.alignment import open_data

    try:
        policy = read_policy(file)
        table = open_data(policy)
        id_columns = table.key(policy.id) or []
        table.ids(policy.id)
        invalid = sum(map(table.invalid_keys, id_columns))
        labels = [name for name in matching(policy.labels, table.names) if name not in id_columns]
        offered = [name for name in policy.offered(table.names) if name not in id_columns]
        for name in {*offered, *labels}:
            table.read([name])
        pending = Ledger(policy.state).pending() if policy.state else []
    except ColonnadeError as error:
        yield Finding("FAIL", "policy", str(error))
        return
    features = count(len({*offered} - {*labels}), "column")
    yield Finding("ok", "policy", f"offers {features} and {count(len(labels), 'label')} on {count(table.rows, 'row')}")
    if invalid:
        yield Finding("warn", "policy", f"id_format rejects {count(invalid, 'ID')}; see `colonnade site inspect`")
    if not labels:
        yield Finding(
            "warn", "policy", "the table has none of its labels; unless another site holds one, correct labels"
        )
    for pattern in policy.columns:
        if not matching([pattern], [*table.names, *table.unreadable]):
            yield Finding("FAIL", "policy", f"{pattern!r} in columns matches no column of the table; mend or remove it")
    if pending:
        yield Finding("warn", "policy", f"{count(len(pending), 'request')} to decide; see `colonnade site pending`")


def _connections(
    member: Member, only: Sequence[str] | None, progress: Progress
) -> Generator[Finding, None, Sequence[Site]]:
    try:
        with closing(Connection(member, lambda text: progress(text, 0, 0))) as connection:
            for _ in range(2 * _SECONDS_FOR_SITES):
                overview = connection.call("Describe", service_pb2.Nothing, lambda reply: reply, timeout=20)
                sites = [site for site in overview.sites if only is None or site.name in only]
                if member.party.role != "analyst" or not any(site.absence for site in sites):
                    break
                progress("Waiting for the sites", 0, 0)
                time.sleep(0.5)
    except ColonnadeError as error:
        yield Finding("FAIL", "coordinator", str(error))
        return []
    yield _connected("coordinator", f"answers at {member.roster.address}", overview.release)
    try:
        choose_sites((site.name for site in overview.sites), only)
    except ColonnadeError as error:
        yield Finding("FAIL", "sites", str(error))
        return []
    for site in sites:
        if site.absence:
            # Only a warning for operators, who may run the check before the other sites are up.
            verdict: Literal["FAIL", "warn"] = "FAIL" if member.party.role == "analyst" else "warn"
            yield Finding(verdict, f"site {site.name}", f"not connected: {site.absence}")
        else:
            yield _connected(f"site {site.name}", "connected", site.release)
    own = {name for name in member.roster.having("site") if only is None or name in only}
    if odd := own ^ {site.name for site in sites}:
        differing = ", ".join(sorted(odd))
        yield Finding("FAIL", "roster", f"only you or only the coordinator lists {differing}; use one federation file")
    return sites


def _connected(subject: str, state: str, release: str) -> Finding:
    if release == calls.RELEASE:
        return Finding("ok", subject, f"{state}, release {release}")
    return Finding("warn", subject, f"{state}, with release {release} to your {calls.RELEASE}; install the same one")


def _named_labels(sites: Sequence[Site]) -> list[str]:
    """Return the labels that every site names.

    If there are none, return all that any site names, so that the check shows which sites refuse them.
    """
    by_folded_name = {label.casefold(): label for site in sites for label in site.labels}
    common = set(by_folded_name).intersection(*({*map(str.casefold, site.labels)} for site in sites if site.labels))
    return [by_folded_name[label] for label in sorted(common or by_folded_name)]


def _rows(deployment: Deployment, job: Check) -> Iterator[Finding]:
    try:
        result: CheckResult = deployment.fetch(deployment.start(job))
    except ColonnadeError as error:
        yield Finding("FAIL", f"label {job.label}", str(error))
        return
    holders = ", ".join(site.site for site in result.sites if site.holds_label)
    yield Finding("ok", f"label {job.label}", f"permitted everywhere, and the same at its holders ({holders})")
    shares = ", ".join(f"{site.site} knows {(site.known or 0) / result.shared:.1%}" for site in result.sites)
    overlap = f"{count(result.shared, 'row')}: {shares}"
    if result.low_overlap:
        yield Finding("warn", "overlap", f"{overlap}. {result.low_overlap}")
    elif any((site.known or 0) < _LOW_OVERLAP * min(site.rows, result.shared) for site in result.sites):
        yield Finding("warn", "overlap", f"{overlap}; if you expect more, compare leading zeros and letter case in IDs")
    else:
        yield Finding("ok", "overlap", overlap)
    if result.unapproved:
        yield Finding(
            "warn",
            "row sets",
            f"with --holdout {job.holdout:g} they are new to {', '.join(result.unapproved)}; "
            "a job will be refused until they run `colonnade site approve`",
        )
