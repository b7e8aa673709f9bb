"""Keeps an agent on call: it dials the coordinator, and dials again whenever the line drops. It opens no port."""

import logging
import queue
import secrets
import threading
import time
from collections.abc import Iterator
from typing import NoReturn

import grpc

from protocol import calls
from protocol.errors import ColonnadeError
from protocol.roster import Member
from site_agent.agent import Agent
from site_agent.policy import Policy, is_pattern

_log = logging.getLogger(__name__)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 3.0  # Seconds between attempts.
_MOST_LABELS = 20  # A call's metadata must be short.


class Attendant:
    def __init__(self, site: Member, policy: Policy) -> None:
        self._site = site
        self._agent = Agent(site.identity, site.roster.signers, policy, site.roster.having("analyst"))
        self._labels = [label for label in policy.labels if not is_pattern(label)][:_MOST_LABELS]
        self._process = secrets.token_bytes(16)
        self._busy = threading.Lock()
        self._requests = queue.SimpleQueue[bytes | None]()
        self._failures = 0

    def attend(self) -> NoReturn:
        """Raises once a certificate expires, or another process takes this site's place."""
        told = suspected = ""
        while True:
            try:
                self._call()
            except grpc.RpcError as error:
                if error.code() is grpc.StatusCode.ALREADY_EXISTS:
                    raise ColonnadeError(error.details()) from None
                cause = calls.diagnose(self._site)[1] if calls.is_link_failure(error) else error.details() or ""
                # One failure is no evidence: the coordinator may have come up just after it.
                if self._failures and cause == suspected != told:
                    _log.warning("Still dialling, but %s", told := cause)
                suspected = cause
            if not self._failures:
                told = ""
            time.sleep(min(_FIRST_PAUSE * 2 ** min(self._failures, 10), _LONGEST_PAUSE))
            self._failures += 1

    def _call(self) -> None:
        """Replies are worked out in gRPC's sending thread, so this one notices a dead line even in a long step."""
        self._requests = requests = queue.SimpleQueue[bytes | None]()
        with calls.dial(self._site) as channel:
            line = calls.call(channel, "Attend", self._replies(requests), process=self._process, labels=self._labels)
            welcomed = calls.HELLO in dict(line.initial_metadata() or ())
            if welcomed:
                self._failures = 0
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
                    _log.info("Lost the coordinator")

    def _replies(self, requests: queue.SimpleQueue[bytes | None]) -> Iterator[bytes]:
        for request in iter(requests.get, None):
            with self._busy:
                if requests is not self._requests:  # It waited so long that a newer call has overtaken it.
                    return
                reply = self._agent.handle(request)
            yield reply
