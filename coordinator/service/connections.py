"""The transport of a deployment: requests go out over the calls that the sites have dialled in on.

A site whose line drops is sent its request again when it is back, and answers with the same bytes. One that has
restarted has lost the session key, so the job must start again.
"""

import asyncio
import logging
from collections.abc import AsyncIterable, Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from google.protobuf.message import DecodeError

from coordinator.sites import refused
from protocol import messages_pb2 as pb
from protocol import service_pb2
from protocol.errors import ColonnadeError
from protocol.transport.roster import Party

_log = logging.getLogger(__name__)

_SENDINGS = 10  # Of one request.
_SECONDS_UNTIL_SLOW = 10
_REFUSAL_BYTES = 1 << 14  # No refusal is longer.
_CLOSE = pb.Request(operation=(1 << 64) - 1, close=pb.Close()).SerializeToString()


class SiteRestartedError(Exception):
    """Carries the site's name."""


class ReplacedError(ColonnadeError):
    """Ends a site's call when it has made another."""


@dataclass(frozen=True)
class Timeouts:
    """In seconds."""

    absence: float
    """For a site that is not connected."""
    step: float
    """For a connected site's answer to one request, and for one solve."""


class Line:
    """One site's call. Requests take turns on it, even those of a job that has ended."""

    def __init__(self, hello: service_pb2.Hello, send: Callable[[bytes], Awaitable[None]]) -> None:
        self.hello, self._send = hello, send
        self.ended = asyncio.Future[ColonnadeError | None]()
        self._turn = asyncio.Lock()
        self._answer: asyncio.Future[bytes | None] | None = None

    def ask(self, request: bytes) -> Awaitable[bytes | None]:
        """The reply, or None if the line drops."""
        return asyncio.shield(self._ask(request))

    async def _ask(self, request: bytes) -> bytes | None:
        async with self._turn:
            if self.ended.done():
                return None
            self._answer = answer = asyncio.Future[bytes | None]()
            try:
                await self._send(request)
            except Exception:  # gRPC has several errors for a call that is over.
                self.hang_up()
            return await answer

    async def listen(self, replies: AsyncIterable[bytes]) -> None:
        with suppress(Exception):
            async for reply in replies:
                if not self._hear(reply):
                    self.hang_up(ColonnadeError("it sent a reply that nobody had asked for; restart the site"))
        self.hang_up()

    def hang_up(self, reason: ColonnadeError | None = None) -> None:
        self._hear(None)
        if not self.ended.done():
            self.ended.set_result(reason)

    def _hear(self, reply: bytes | None) -> bool:
        answer, self._answer = self._answer, None
        if answer:
            answer.set_result(reply)
        return answer is not None


class SiteConnections:
    def __init__(self, sites: Mapping[str, Party], timeouts: Timeouts) -> None:
        self.sites, self.timeouts = sites, timeouts
        self.lines: dict[str, Line] = {}
        self.turned_away: dict[str, str] = {}
        """Why each absent site's last call was refused, if it was."""
        self._arrivals = asyncio.Condition()

    async def connect(self, site: str, line: Line, replies: AsyncIterable[bytes]) -> None:
        """Put a site through, until its call ends. The newest call wins, since an older one may be dead unnoticed."""
        if earlier := self.lines.get(site):
            earlier.hang_up(ReplacedError(f"another process has connected as site {site}; run only one"))
        self.lines[site] = line
        self.turned_away.pop(site, None)
        _log.info("Site %s is connected", site)
        listening = asyncio.create_task(line.listen(replies))
        try:
            async with self._arrivals:
                self._arrivals.notify_all()
            if reason := await asyncio.shield(line.ended):
                raise reason
        finally:
            listening.cancel()
            line.hang_up()
            if self.lines.get(site) is line:
                del self.lines[site]
                _log.info("Site %s is gone", site)

    def absence(self, site: str) -> str:
        """Why a site cannot take part, and the remedy. Empty if it can."""
        try:
            self.sites[site].check_dates()
        except ColonnadeError as error:
            return str(error)
        if site in self.lines:
            return ""
        return self.turned_away.get(site, "its operator should start `colonnade site serve`, or read its log")

    async def ask(self, site: str, request: bytes, processes: dict[str, bytes]) -> bytes:
        """`processes` remembers who has answered for each site in this session."""
        for _ in range(_SENDINGS):
            line = await self._line(site)
            if processes.setdefault(site, line.hello.process) != line.hello.process:
                raise SiteRestartedError(site)
            try:
                reply = await asyncio.wait_for(line.ask(request), self.timeouts.step)
            except TimeoutError:
                raise ColonnadeError(
                    f"site {site} is connected, but gave no answer in {self.timeouts.step:g} s; "
                    "its operator should look at it, or the coordinator's raise --step-limit"
                ) from None
            if reply is not None:
                return reply
        raise ColonnadeError(f"the line to site {site} broke {_SENDINGS} times over one message; check its network")

    def dismiss(self) -> None:
        """Tell the sites that the job is over. Nobody waits for their answers."""
        for line in self.lines.values():
            line.ask(_CLOSE)

    async def _line(self, site: str) -> Line:
        self.sites[site].check_dates()
        try:
            async with asyncio.timeout(self.timeouts.absence), self._arrivals:
                await self._arrivals.wait_for(lambda: site in self.lines and not self.lines[site].ended.done())
        except TimeoutError:
            away = ", ".join(name for name in self.sites if name != site and name not in self.lines)
            raise ColonnadeError(
                f"site {site} has been away for {self.timeouts.absence:g} s"
                + (f" (not connected either: {away})" if away else "")
                + f"; {self.absence(site)}"
            ) from None
        return self.lines[site]


class Conference:
    """The `Transport` of one session. The job's thread calls it, and the event loop does the waiting."""

    def __init__(self, connections: SiteConnections, waiting: Callable[[str], None]) -> None:
        self.sites = list(connections.sites)
        self._connections, self._waiting = connections, waiting
        self._loop = asyncio.get_running_loop()
        self._processes: dict[str, bytes] = {}
        self._asked: dict[str, asyncio.Task[bytes]] = {}
        self._over = False

    def call(self, requests: Mapping[str, bytes]) -> Mapping[str, bytes]:
        return asyncio.run_coroutine_threadsafe(self._call(requests), self._loop).result()

    def end(self) -> None:
        """Make this call and every later one raise, which ends the job's thread."""
        self._over = True
        for task in self._asked.values():
            if not task.cancel() and not task.cancelled():
                task.exception()  # Only the first failure is reported.

    async def _call(self, requests: Mapping[str, bytes]) -> dict[str, bytes]:
        if self._over:
            raise asyncio.CancelledError
        connections, start, refusals = self._connections, self._loop.time(), dict[str, str]()
        asked = {site: asyncio.create_task(connections.ask(site, requests[site], self._processes)) for site in requests}
        self._asked = asked
        while (await asyncio.wait(asked.values(), timeout=1, return_when=asyncio.FIRST_EXCEPTION))[1]:
            replies = {site: task.result() for site, task in asked.items() if task.done()}
            # A refusal does not wait for the slow or the absent, beyond a moment for others like it.
            if refusals:
                raise refused(_refusals(replies))
            refusals = _refusals(replies)
            if away := [site for site in asked if site not in replies and site not in connections.lines]:
                self._waiting(f"Waiting up to {connections.timeouts.absence:g} s for {', '.join(away)} to connect")
            elif self._loop.time() - start > _SECONDS_UNTIL_SLOW:
                self._waiting(f"Waiting for {', '.join(site for site in asked if site not in replies)} to answer")
            else:
                self._waiting("")
        self._waiting("")
        return {site: task.result() for site, task in asked.items()}


def _refusals(replies: Mapping[str, bytes]) -> dict[str, str]:
    refusals = {}
    for site, reply in replies.items():
        with suppress(DecodeError):
            if len(reply) < _REFUSAL_BYTES and (refusal := pb.Reply.FromString(reply).refusal):
                refusals[site] = refusal
    return refusals
