"""Keeps an agent on call: it dials the coordinator, and dials again whenever the line drops. It opens no port."""

import logging
import queue
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import grpc

from protocol import service_pb2
from protocol.errors import ColonnadeError
from protocol.host import storage
from protocol.patterns import is_pattern
from protocol.transport import calls
from protocol.transport.roster import Member, Roster
from site_agent.agent import Agent, OperatorSettings
from site_agent.governance.ledger import Ledger
from site_agent.governance.policy_files import read_policy
from site_agent.ranking.shards import WorkerPool

_log = logging.getLogger(__name__)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 3.0  # Seconds between attempts.
_REMEMBERED = 10
_MOST_LABELS = 20  # A call's metadata must be short.
_REPLACED = "replaced"  # An empty file in the state folder.
_VACANT_LOOKS = 4  # In a row, which gives the other process time to dial again after a dropped line.


class SiteClient:
    """It reads the policy and the roster again for each job, so that a tighter rule holds at once."""

    def __init__(self, site: Member, federation: str, policy: str, state: Path, pool: WorkerPool | None) -> None:
        self._site, self._federation, self._policy, self._state = site, federation, policy, state
        self._agent = Agent(site.identity, self._terms, state, pool)
        self._process = secrets.token_bytes(16)
        self._busy = threading.Lock()
        self._requests = queue.SimpleQueue[bytes | None]()
        self._failures: list[str] = []
        """Their causes, since it was last connected."""

    def attend(self) -> NoReturn:
        """Raises once a certificate expires, or another process takes this site's place."""
        blank = Ledger(self._state).is_blank()
        _log.info("State is in %s%s", self._state, ". It is new, so the first job sets the row sets" * blank)
        if (self._state / _REPLACED).exists():
            self._stand_by()
        while True:
            try:
                self._call()
            except grpc.RpcError as error:
                if error.code() is grpc.StatusCode.ALREADY_EXISTS:
                    self._give_way(error.details() or "")
                    continue
                self._report(error)
            time.sleep(min(_FIRST_PAUSE * 2 ** len(self._failures), _LONGEST_PAUSE))

    def _give_way(self, reason: str) -> None:
        """A supervisor may start this process again. Unless it then remembers, the two evict each other for ever."""
        try:
            storage.write(self._state / _REPLACED, b"")
        except OSError:
            self._stand_by()
        else:
            raise ColonnadeError(reason) from None

    def _stand_by(self) -> None:
        """Wait until the process that took this site's place has gone."""
        _log.warning("Another process has taken the place of %s. Standing by until it has gone", self._site.party)
        vacant = 0
        while (vacant := vacant + 1 if self._is_vacant() else 0) < _VACANT_LOOKS:
            time.sleep(_LONGEST_PAUSE)
        with suppress(OSError):
            (self._state / _REPLACED).unlink()

    def _is_vacant(self) -> bool:
        try:
            with calls.dial(self._site) as channel:
                overview = calls.call(channel, "Describe", service_pb2.Nothing(), timeout=20)
        except grpc.RpcError as error:
            self._report(error)
            return False
        self._failures = []
        return not any(site.name == self._site.party.name and not site.absence for site in overview.sites)

    def _report(self, error: grpc.RpcError) -> None:
        cause = calls.diagnose(self._site)[1] if calls.is_link_failure(error) else error.details() or ""
        self._failures = [*self._failures[-_REMEMBERED:], cause]
        # Once is no evidence, since the coordinator may have come up just after the call.
        if self._failures.count(cause) == 2:
            _log.warning("Still dialling, but %s", cause)

    def _terms(self) -> OperatorSettings:
        roster, policy = Roster.read(self._federation), read_policy(self._policy)
        if policy.state != self._state or roster.signers.get(self._site.party.name) != self._site.party.public_key:
            raise ColonnadeError("The site's state folder or its own certificate has changed; restart it")
        return OperatorSettings(
            roster.signers, policy, {name: each.public_key for name, each in roster.having("analyst").items()}
        )

    def _labels(self) -> list[str]:
        try:
            return [label for label in read_policy(self._policy).labels if not is_pattern(label)][:_MOST_LABELS]
        except ColonnadeError:
            return []  # The next job reports it.

    def _call(self) -> None:
        """Replies are worked out in gRPC's sending thread, so this one notices a dead line even in a long step."""
        self._requests = requests = queue.SimpleQueue[bytes | None]()
        with calls.dial(self._site) as channel:
            replies = self._replies(requests, storage.stamp(self._policy))
            line = calls.call(channel, "Attend", replies, process=self._process, labels=self._labels())
            welcomed = calls.HELLO in dict(line.initial_metadata() or ())
            if welcomed:
                self._failures = []
                _log.info("Connected to the coordinator at %s as %s", self._site.roster.address, self._site.party)
            try:
                for request in line:
                    self._site.check_dates()
                    if not requests.empty():
                        _log.warning("The coordinator sent a request out of turn")
                        return
                    requests.put(request)
            finally:
                requests.put(None)
                if welcomed:
                    _log.info("The call has ended; dialling again")

    def _replies(self, requests: queue.SimpleQueue[bytes | None], stamp: str) -> Iterator[bytes]:
        """Hangs up if the policy changes, since the next call tells the coordinator of its labels."""
        while storage.stamp(self._policy) == stamp:
            try:
                request = requests.get(timeout=1)
            except queue.Empty:
                continue
            with self._busy:
                if request is None or requests is not self._requests:  # A newer call has overtaken it.
                    return
                reply = self._agent.handle(request)
            yield reply
