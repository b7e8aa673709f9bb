"""The deployed parties: the coordinator, and a site as its operator sees it. Both log through `logging`."""

import asyncio
import os
from collections.abc import Collection
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from protocol.errors import ColonnadeError
from protocol.host import storage
from protocol.host.cores import without_spinning
from protocol.transport.roster import Address, Member
from site_agent.governance import audit
from site_agent.governance.policy_files import read_policy

if TYPE_CHECKING:
    from site_agent.governance.ledger import Ledger, Pending


def serve(
    federation: str | os.PathLike[str],
    key: str | os.PathLike[str],
    *,
    listen: str | None = None,
    state: str | os.PathLike[str] | None = None,
    wait: float = 120,
    step_limit: float = 3600,
) -> NoReturn:
    """Run the coordinator until the process ends. It gives an absent site `wait` seconds, and a step `step_limit`."""
    member = Member.read(federation, key, "coordinator")
    address = Address.parse(listen) if listen else member.roster.address.for_listening()
    from coordinator.service import server  # Only now, so that a mistake shows at once.
    from coordinator.service.connections import Timeouts

    folder = Path(state or Path(key).with_name(f"{Path(key).stem}.state"))
    asyncio.run(server.serve(member, address, folder, Timeouts(wait, step_limit)))


class Site:
    def __init__(self, policy: str | os.PathLike[str]) -> None:
        self._file = os.fspath(policy)

    def serve(self, federation: str | os.PathLike[str], key: str | os.PathLike[str]) -> NoReturn:
        """Answer the coordinator until the process ends."""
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
        """The refused requests that can be approved."""
        return self._ledger().pending()

    def approve(self, numbers: Collection[int]) -> list["Pending"]:
        return self._ledger().approve(numbers)

    def audit(self, since: datetime | None = None, job: str | None = None, analyst: str | None = None) -> audit.Summary:
        """What has left the site. `since` is in UTC."""
        return audit.summarise(self._state(), since.isoformat() if since else "", job, analyst)

    def _ledger(self) -> "Ledger":
        from site_agent.governance.ledger import Ledger

        return Ledger(self._state())

    def _state(self) -> Path:
        folder = read_policy(self._file).state
        if not folder or not folder.is_dir():
            raise ColonnadeError(f"there is no state folder {folder}, so this site has never served; check --policy")
        return folder
