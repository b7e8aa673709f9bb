"""A party's connection to the coordinator, which retries each call until it succeeds or a deadline passes."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import grpc

from protocol.errors import ColonnadeError
from protocol.transport import calls
from protocol.transport.roster import Member

Outcome = TypeVar("Outcome")

SECONDS_TO_FIND = 15
"""How long to retry a coordinator that has never answered, and may be starting."""
SECONDS_TO_RETURN = 120
"""How long to retry a coordinator that has answered before, and may be restarting."""
_PAUSE = 0.5
# Consecutive rejections before giving up. Fewer could mean that the coordinator started between the failed call and its
# diagnosis.
_REJECTIONS = 3


class UnreachableError(ColonnadeError):
    pass


class Connection:
    def __init__(self, member: Member, waiting: Callable[[str], None]) -> None:
        self._member, self._waiting = member, waiting
        self._channel: grpc.Channel | None = None
        self._answered = False
        self._deadline: float | None = None

    def heard(self) -> None:
        """Record that the coordinator has just answered, which resets the retry deadline."""
        self._answered, self._deadline = True, None

    def close(self) -> None:
        if self._channel:
            self._channel.close()
            self._channel = None

    def call(self, method: str, request: Callable[[], object], read: Callable[[Any], Outcome], timeout: int) -> Outcome:
        """Call a method, with retries.

        Every method is idempotent. `read` consumes the response, which may be a stream.
        """
        self._deadline, rejections = None, 0
        while True:
            self._member.check_dates()
            self._channel = self._channel or calls.dial(self._member)
            try:
                outcome = read(calls.call(self._channel, method, request(), timeout))
                self.heard()
                return outcome
            except grpc.RpcError as error:
                if not calls.is_link_failure(error):
                    raise ColonnadeError(error.details()) from None
                stuck = error.code() is grpc.StatusCode.DEADLINE_EXCEEDED
            self.close()
            seconds = SECONDS_TO_RETURN if self._answered else SECONDS_TO_FIND
            self._deadline = self._deadline or time.monotonic() + seconds
            listening, cause = calls.diagnose(self._member)
            rejections = rejections + 1 if listening and not stuck and not self._answered else 0
            if rejections == _REJECTIONS or time.monotonic() > self._deadline:
                silent = f"the coordinator gave no answer in {timeout} s; its operator should read its log"
                raise UnreachableError(silent if stuck else cause)
            self._waiting(f"Waiting for the coordinator at {self._member.roster.address}")
            time.sleep(_PAUSE)
