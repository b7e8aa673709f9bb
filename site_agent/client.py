"""Connects a site's agent to the coordinator, and reconnects whenever the connection drops.

The site makes only outgoing connections, and opens no port.
"""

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
_FAILURES_KEPT = 10
_MOST_LABELS = 20  # A call's metadata must be short.
_REPLACED = "replaced"  # The name of an empty file in the state folder, which records that another process took over.
_ABSENCE_CHECKS = 4  # Checks in a row that must find the site absent, so that the other process has time to reconnect.


class SiteClient:
    """A site's gRPC client. It rereads the policy and the roster for each job, so a stricter rule applies at once."""

    def __init__(self, site: Member, federation: str, policy: str, state: Path, pool: WorkerPool | None) -> None:
        self._site, self._federation, self._policy, self._state = site, federation, policy, state
        self._agent = Agent(site.identity, self._operator_settings, state, pool)
        self._process = secrets.token_bytes(16)
        self._busy = threading.Lock()
        self._requests = queue.SimpleQueue[bytes | None]()
        self._failures: list[str] = []
        """The causes of the failed attempts since the last connection."""

    def attend(self) -> NoReturn:
        """Answer the coordinator's requests for ever. Raise if a certificate expires or another process takes over."""
        if Ledger(self._state).is_blank():
            _log.info("State is in %s. It is new, so the first job sets the row sets", self._state)
        else:
            _log.info("State is in %s", self._state)
        if (self._state / _REPLACED).exists():
            self._stand_by()
        while True:
            try:
                self._serve_connection()
            except grpc.RpcError as error:
                if error.code() is grpc.StatusCode.ALREADY_EXISTS:
                    self._step_down(error.details() or "")
                    continue
                self._report(error)
            time.sleep(min(_FIRST_PAUSE * 2 ** len(self._failures), _LONGEST_PAUSE))

    def _step_down(self, reason: str) -> None:
        """Record that another process has connected as this site, and exit. Stand by if that cannot be recorded.

        A supervisor may restart this process. Without the record, the two processes would evict each other for ever.
        """
        try:
            storage.write(self._state / _REPLACED, b"")
        except OSError:
            self._stand_by()
        else:
            raise ColonnadeError(reason) from None

    def _stand_by(self) -> None:
        """Wait until the process that took this site's place has gone."""
        _log.warning("Another process has taken the place of %s. Standing by until it has gone", self._site.party)
        absences = 0
        while True:
            absences = absences + 1 if self._is_site_absent() else 0
            if absences >= _ABSENCE_CHECKS:
                break
            time.sleep(_LONGEST_PAUSE)
        with suppress(OSError):
            (self._state / _REPLACED).unlink()

    def _is_site_absent(self) -> bool:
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
        self._failures = [*self._failures[-_FAILURES_KEPT:], cause]
        # Warn the second time that a cause is seen. The first time, the coordinator may have started just after the
        # attempt, which makes the diagnosis wrong.
        if self._failures.count(cause) == 2:
            _log.warning("Still trying to connect, but %s", cause)

    def _operator_settings(self) -> OperatorSettings:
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

    def _serve_connection(self) -> None:
        """Open one connection, and answer requests until it ends.

        Replies are computed in gRPC's sending thread, so this thread notices a dead connection even during a long step.
        """
        self._requests = requests = queue.SimpleQueue[bytes | None]()
        with calls.dial(self._site) as channel:
            replies = self._replies(requests, storage.stamp(self._policy))
            stream = calls.call(channel, "Attend", replies, process=self._process, labels=self._labels())
            accepted = calls.HELLO in dict(stream.initial_metadata() or ())
            if accepted:
                self._failures = []
                _log.info("Connected to the coordinator at %s as %s", self._site.roster.address, self._site.party)
            try:
                for request in stream:
                    self._site.check_dates()
                    if not requests.empty():
                        _log.warning("The coordinator sent a request before the last one was answered")
                        return
                    requests.put(request)
            finally:
                requests.put(None)
                if accepted:
                    _log.info("The connection has ended; reconnecting")

    def _replies(self, requests: queue.SimpleQueue[bytes | None], stamp: str) -> Iterator[bytes]:
        """Yield the reply to each request. Stop if the policy changes, so that a new connection reports its labels."""
        while storage.stamp(self._policy) == stamp:
            try:
                request = requests.get(timeout=1)
            except queue.Empty:
                continue
            with self._busy:
                if request is None or requests is not self._requests:  # The connection has ended, or was replaced.
                    return
                reply = self._agent.handle(request)
            yield reply
