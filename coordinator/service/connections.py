"""The transport of a deployment, which sends requests over the connections that the sites have opened.

If a site's connection drops, the request is sent again when the site reconnects, and it answers with the same bytes. A
site that has restarted has lost the session key, so the job must start again.
"""

import asyncio
import logging
from collections.abc import AsyncIterable, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from google.protobuf.message import DecodeError

from coordinator.sites import RefusalError
from protocol import messages_pb2 as pb
from protocol import service_pb2
from protocol.errors import ColonnadeError
from protocol.transport.roster import Party

_log = logging.getLogger(__name__)

_MAX_ATTEMPTS = 10  # The limit on sending one request.
_SECONDS_UNTIL_SLOW = 10
_SECONDS_UNTIL_NEXT_SITE = 1.0  # Where any one site's answer will do.
_REFUSAL_BYTES = 1 << 14  # No refusal is longer.
_CLOSE = pb.Request(operation=(1 << 64) - 1, close=pb.Close()).SerializeToString()


class SiteRestartedError(Exception):
    """A site has restarted and lost the session key. The argument is the site's name."""


class SiteAwayError(ColonnadeError):
    """A site has not connected in time."""


class ReplacedError(ColonnadeError):
    """Ends a site's connection because a newer one has been opened for the same site."""


@dataclass(frozen=True)
class Timeouts:
    """The coordinator's time limits, in seconds."""

    absence: float
    """How long to wait for a site that is not connected."""
    step: float
    """How long to wait for a connected site to answer one request. It also limits each solve."""


class Connection:
    """One site's gRPC stream. It carries one request at a time, including those of a job that has ended."""

    def __init__(self, hello: service_pb2.Hello, send: Callable[[bytes], Awaitable[None]]) -> None:
        self.hello, self._send = hello, send
        self.ended = asyncio.Future[ColonnadeError | None]()
        self._turn = asyncio.Lock()
        self._answer: asyncio.Future[bytes | None] | None = None

    def ask(self, request: bytes) -> Awaitable[bytes | None]:
        """Send a request. The result is the reply, or None if the connection drops."""
        return asyncio.shield(self._ask(request))

    async def _ask(self, request: bytes) -> bytes | None:
        async with self._turn:
            if self.ended.done():
                return None
            self._answer = answer = asyncio.Future[bytes | None]()
            try:
                await self._send(request)
            except Exception:  # gRPC has several errors for a call that is over.
                self.close()
            return await answer

    async def listen(self, replies: AsyncIterable[bytes]) -> None:
        with suppress(Exception):
            async for reply in replies:
                if not self._deliver(reply):
                    self.close(ColonnadeError("it sent a reply that nobody had asked for; restart the site"))
        self.close()

    def close(self, reason: ColonnadeError | None = None) -> None:
        self._deliver(None)
        if not self.ended.done():
            self.ended.set_result(reason)

    def _deliver(self, reply: bytes | None) -> bool:
        answer, self._answer = self._answer, None
        if answer:
            answer.set_result(reply)
        return answer is not None


class SiteConnections:
    def __init__(self, sites: Mapping[str, Party], timeouts: Timeouts) -> None:
        self.sites, self.timeouts = sites, timeouts
        self.connected: dict[str, Connection] = {}
        self.rejections: dict[str, str] = {}
        """For each absent site whose last connection was refused, the reason."""
        self._changed = asyncio.Event()
        self._in_session: set[str] = set()
        """The sites that have been sent a request since their last Close."""

    def admit(self, sites: Mapping[str, Party]) -> None:
        """Serve these sites from now on, and end the connection of any whose certificate is not among them."""
        earlier, self.sites = self.sites, sites
        for name in (name for name in earlier if sites.get(name) != earlier[name]):
            self.rejections.pop(name, None)
            if connection := self.connected.get(name):
                connection.close(ColonnadeError("its certificate is no longer in the coordinator's federation file"))
        self._wake()

    async def connect(self, site: str, connection: Connection, replies: AsyncIterable[bytes]) -> None:
        """Register a site's connection, and return when it ends.

        It replaces any older connection of that site, since the older one may have died unnoticed.
        """
        if earlier := self.connected.get(site):
            earlier.close(ReplacedError(f"another process has connected as site {site}; run only one"))
        self.connected[site] = connection
        self.rejections.pop(site, None)
        _log.info("Site %s is connected", site)
        listening = asyncio.create_task(connection.listen(replies))
        try:
            self._wake()
            if reason := await asyncio.shield(connection.ended):
                raise reason
        finally:
            listening.cancel()
            connection.close()
            if self.connected.get(site) is connection:
                del self.connected[site]
                _log.info("Site %s is gone", site)

    def absence(self, site: str) -> str:
        """Return why a site cannot take part, with the remedy, or "" if it can."""
        try:
            self._check(site)
        except ColonnadeError as error:
            return str(error)
        if site in self.connected:
            return ""
        return self.rejections.get(site, "its operator should start `colonnade site serve`, or read its log")

    async def ask(self, site: str, request: bytes, processes: dict[str, bytes], peers: Collection[str]) -> bytes:
        """Send a request to a site, and send it again if the connection drops.

        `processes` records which process has answered for each site in this session, so that a restart is noticed.
        `peers` are the sites that are being asked too.
        """
        for _ in range(_MAX_ATTEMPTS):
            connection = await self._wait_for_site(site, peers)
            if processes.setdefault(site, connection.hello.process) != connection.hello.process:
                raise SiteRestartedError(site)
            self._in_session.add(site)
            try:
                reply = await asyncio.wait_for(connection.ask(request), self.timeouts.step)
            except TimeoutError:
                raise ColonnadeError(
                    f"site {site} is connected, but gave no answer in {self.timeouts.step:g} s; "
                    "its operator should check it, or the coordinator's operator should raise --step-limit"
                ) from None
            if reply is not None:
                return reply
        raise ColonnadeError(
            f"the connection to site {site} dropped {_MAX_ATTEMPTS} times during one request; check its network"
        )

    def close_sessions(self) -> None:
        """Tell the job's sites that it is over. Nobody waits for them: one that is away is told after a later job."""
        for site in self._in_session & self.connected.keys():
            self._in_session.remove(site)
            self.connected[site].ask(_CLOSE)

    def _check(self, site: str) -> None:
        if site not in self.sites:
            raise ColonnadeError(f"site {site} is no longer in the federation; submit the job again without it")
        self.sites[site].check_dates()

    def _wake(self) -> None:
        """Have every request that is waiting for a site look again."""
        self._changed.set()
        self._changed.clear()

    async def _wait_for_site(self, site: str, peers: Collection[str]) -> Connection:
        self._check(site)
        try:
            async with asyncio.timeout(self.timeouts.absence):
                while site not in self.connected or self.connected[site].ended.done():
                    await self._changed.wait()
                    self._check(site)
        except TimeoutError:
            away = ", ".join(name for name in peers if name != site and name not in self.connected)
            raise SiteAwayError(
                f"site {site} has been away for {self.timeouts.absence:g} s"
                + (f" (not connected either: {away})" if away else "")
                + f"; {self.absence(site)}"
            ) from None
        return self.connected[site]


class SessionTransport:
    """The `Transport` of one session. The job's thread calls it, and the event loop does the waiting."""

    def __init__(self, connections: SiteConnections, sites: Sequence[str], waiting: Callable[[str], None]) -> None:
        self.sites = sites
        self._connections, self._waiting = connections, waiting
        self._loop = asyncio.get_running_loop()
        self._processes: dict[str, bytes] = {}
        self._asked: dict[str, asyncio.Task[bytes]] = {}
        self._over = False

    def call(self, requests: Mapping[str, bytes]) -> Mapping[str, bytes]:
        return asyncio.run_coroutine_threadsafe(self._call(requests), self._loop).result()

    def call_any(self, requests: Mapping[str, bytes]) -> tuple[str, bytes]:
        return asyncio.run_coroutine_threadsafe(self._call_any(requests), self._loop).result()

    def end(self) -> None:
        """Make this call and every later one raise, which ends the job's thread."""
        self._over = True
        self._abandon()

    def _abandon(self) -> None:
        for task in self._asked.values():
            if not task.cancel() and not task.cancelled():
                task.exception()  # Only the first failure is reported.

    async def _call(self, requests: Mapping[str, bytes]) -> dict[str, bytes]:
        if self._over:
            raise asyncio.CancelledError
        connections, start, refusals = self._connections, self._loop.time(), dict[str, str]()
        asked = {
            site: asyncio.create_task(connections.ask(site, request, self._processes, requests))
            for site, request in requests.items()
        }
        self._asked = asked
        while True:
            _, pending = await asyncio.wait(asked.values(), timeout=1, return_when=asyncio.FIRST_EXCEPTION)
            if not pending:
                break
            replies = {site: task.result() for site, task in asked.items() if task.done()}
            # After a refusal, wait one more second for other refusals, but not for slow or absent sites.
            if refusals:
                raise RefusalError(_refusals(replies))
            refusals = _refusals(replies)
            if away := [site for site in asked if site not in replies and site not in connections.connected]:
                self._waiting(f"Waiting up to {connections.timeouts.absence:g} s for {', '.join(away)} to connect")
            elif self._loop.time() - start > _SECONDS_UNTIL_SLOW:
                self._waiting(f"Waiting for {', '.join(site for site in asked if site not in replies)} to answer")
            else:
                self._waiting("")
        self._waiting("")
        return {site: task.result() for site, task in asked.items()}

    async def _call_any(self, requests: Mapping[str, bytes]) -> tuple[str, bytes]:
        """Ask the sites in turn, the connected ones first. A slow one may still answer after the next is asked."""
        connections, refusals, failures = self._connections, dict[str, str](), list[str]()
        unasked = sorted(requests, key=lambda site: site not in connections.connected)
        self._asked = asked = dict[str, asyncio.Task[bytes]]()
        while unasked or asked:
            if self._over:
                raise asyncio.CancelledError
            if unasked:
                site = unasked.pop(0)
                asked[site] = asyncio.create_task(connections.ask(site, requests[site], {}, ()))
            await asyncio.wait(asked.values(), timeout=_SECONDS_UNTIL_NEXT_SITE, return_when=asyncio.FIRST_COMPLETED)
            for site in [site for site, task in asked.items() if task.done()]:
                try:
                    reply = asked.pop(site).result()
                except ColonnadeError as error:
                    failures.append(str(error))
                    continue
                refusals |= _refusals({site: reply})
                if site not in refusals:
                    self._abandon()
                    self._waiting("")
                    return site, reply
            self._waiting(f"Waiting for {' or '.join(asked)} to answer" if asked else "")
        reasons = [*failures[:1], *([str(RefusalError(refusals))] if refusals else [])]
        raise ColonnadeError(". Also, ".join(reasons))


def _refusals(replies: Mapping[str, bytes]) -> dict[str, str]:
    refusals = {}
    for site, reply in replies.items():
        with suppress(DecodeError):
            if len(reply) < _REFUSAL_BYTES and (refusal := pb.Reply.FromString(reply).refusal):
                refusals[site] = refusal
    return refusals
