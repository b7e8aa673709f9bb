"""Keeps the coordinator's roster in step with its federation file, so that parties join and leave without a restart."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from protocol.errors import ColonnadeError
from protocol.transport.roster import Party, Roster

_log = logging.getLogger(__name__)

_SECONDS_BETWEEN_READS = 0.5
_SECONDS_TO_SETTLE = 0.2


class Membership:
    """`roster` is the one in force. Each of the `listeners` is called with a new one as it takes effect."""

    def __init__(self, file: Path, roster: Roster) -> None:
        self.roster = roster
        self.listeners: list[Callable[[Roster], None]] = []
        self._file = file
        self._content: Roster | str = roster
        self._reading = asyncio.Lock()

    async def watch(self) -> NoReturn:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_READS)
            await self.refresh()

    async def refresh(self) -> None:
        """Act on any change to the file or its certificates. A fault is logged once, and changes nothing."""
        async with self._reading:
            content = await asyncio.to_thread(self._read)
            if content == self._content:
                return
            # A file that is half written can be valid, and would remove the parties in its other half.
            await asyncio.sleep(_SECONDS_TO_SETTLE)
            if content != await asyncio.to_thread(self._read):
                return
            self._content = content
            if isinstance(content, str):
                _log.error("The parties stay as they were, because the federation file has a fault: %s", content)
            else:
                self._adopt(content)

    def check(self, party: Party) -> None:
        """Refuse a party that has been removed since its call began."""
        if party not in self.roster.parties:
            raise ColonnadeError(f"the certificate of {party} is no longer in the coordinator's federation file")

    def _read(self) -> Roster | str:
        """Return the file's roster, or what is wrong with it."""
        try:
            return Roster.read(self._file)
        except (ColonnadeError, OSError, ValueError) as error:
            return str(error)

    def _adopt(self, read: Roster) -> None:
        old = self.roster
        if (read.address, read.coordinator) != (old.address, old.coordinator):
            _log.warning("The coordinator's own address or certificate has changed; restart it to use the new one")
        others = [party for party in read.parties if party.role != "coordinator"]
        self.roster = new = replace(old, parties=[old.coordinator, *others])
        for listener in self.listeners:
            listener(new)
        removed = [f"removed {party}" for party in old.parties if party not in new.parties]
        added = [f"added {party}" for party in new.parties if party not in old.parties]
        _log.info("Read the federation file again: %s", ", ".join([*removed, *added]) or "the parties are the same")
