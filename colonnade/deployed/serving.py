"""Runs the coordinator or a site of a deployed federation. Both log through the `logging` module."""

import asyncio
import os
from collections.abc import Collection
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from colonnade.parameters import SHARED
from coordinator.api.signatures import public
from protocol.errors import ColonnadeError
from protocol.host import storage
from protocol.host.cores import without_spinning
from protocol.transport.roster import Address, Member
from site_agent.governance import audit
from site_agent.governance.policy_files import read_policy

if TYPE_CHECKING:
    from site_agent.governance.entries import Pending
    from site_agent.governance.ledger import Ledger


@public(SHARED)
def serve(
    federation: str | os.PathLike[str],
    key: str | os.PathLike[str],
    *,
    listen: str | None = None,
    state: str | os.PathLike[str] | None = None,
    wait: float = 120,
    step_limit: float = 3600,
) -> NoReturn:
    """Run the coordinator until the process ends. It follows changes to the sites and analysts in the federation file.

    Parameters
    ----------
    listen : str
        The HOST:PORT to listen on. By default, the federation's port on every interface or, if the federation's address
        is a loopback one, that address alone.
    state : path
        The folder in which the coordinator keeps its jobs. By default it is beside the key, as hub.state for hub.key.
    wait : float
        The seconds to wait for a site that is not connected.
    step_limit : float
        The seconds allowed for one answer from a site, or for one solve.
    """
    member = Member.read(federation, key, "coordinator")
    address = Address.parse(listen) if listen else member.roster.address.for_listening()
    from coordinator.service import server  # Imported late, so that a mistake above is reported at once.
    from coordinator.service.connections import Timeouts

    folder = Path(state or Path(key).with_name(f"{Path(key).stem}.state"))
    asyncio.run(server.serve(member, Path(federation).absolute(), address, folder, Timeouts(wait, step_limit)))


@public()
class Site:
    """A deployed site, for its operator to run, approve requests at, and audit.

    Parameters
    ----------
    policy : path
        The site's policy file, which names its table and the columns that it offers.
    """

    def __init__(self, policy: str | os.PathLike[str]) -> None:
        self._file = os.fspath(policy)

    @public(SHARED)
    def serve(self, federation: str | os.PathLike[str], key: str | os.PathLike[str]) -> NoReturn:
        """Connect to the coordinator, and answer its requests within the policy until the process ends."""
        member, policy = Member.read(federation, key, "site"), read_policy(self._file)
        if not policy.data.exists():
            raise ColonnadeError(f"there is no file {policy.data}; check data in the policy")
        assert policy.state
        with storage.claim(policy.state), ExitStack() as running:
            from colonnade.engines.quiet_ray import joined, quiet_ray
            from colonnade.engines.workers import RayWorkerPool
            from site_agent.client import SiteClient

            running.enter_context(without_spinning())
            if workers := policy.workers:
                running.enter_context(joined(policy.cluster) if policy.cluster else quiet_ray(workers))
            SiteClient(
                member, os.fspath(federation), self._file, policy.state, RayWorkerPool(workers) if workers else None
            ).attend()

    def pending(self) -> list["Pending"]:
        """Return the requests that the site has refused and that you can approve."""
        return self._ledger().pending()

    @public()
    def approve(self, numbers: int | Collection[int]) -> list["Pending"]:
        """Approve pending requests, and return them. The site does not need a restart.

        Parameters
        ----------
        numbers : int or list of int
            The `number` of each request, as `pending` gives it.
        """
        return self._ledger().approve(numbers if isinstance(numbers, Collection) else [numbers])

    @public()
    def audit(self, since: datetime | None = None, job: str | None = None, analyst: str | None = None) -> audit.Summary:
        """Summarise the audit log: what has left the site, for whom, and about which columns.

        Parameters
        ----------
        since : datetime
            Count only replies from this time on, in UTC.
        job : str
            Count only the job with this name.
        analyst : str
            Count only this analyst's jobs.
        """
        return audit.summarise(self._state(), since.isoformat() if since else "", job, analyst)

    def _ledger(self) -> "Ledger":
        from site_agent.governance.ledger import Ledger

        return Ledger(self._state())

    def _state(self) -> Path:
        folder = read_policy(self._file).state
        if not folder or not folder.is_dir():
            raise ColonnadeError(f"there is no state folder {folder}, so this site has never served; check --policy")
        return folder
