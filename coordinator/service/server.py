"""The coordinator's gRPC server, which authenticates callers, checks their roles, and implements service.proto."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import grpc
from cryptography import x509
from google.protobuf.message import DecodeError, Message

from coordinator.service import submissions
from coordinator.service.connections import Connection, ReplacedError, SiteConnections, Timeouts
from coordinator.service.membership import Membership
from coordinator.service.scheduler import JobRecord, Scheduler, explain
from protocol import service_pb2
from protocol.errors import ColonnadeError
from protocol.host import storage
from protocol.transport import calls
from protocol.transport.roster import Address, Member, Party, Role

_log = logging.getLogger(__name__)

_SECONDS_BETWEEN_REPORTS = 0.1
_REPORTS_PER_WATCH = 200  # The analyst then calls again, and so can tell a long step from a stuck service.

Context = grpc.aio.ServicerContext[bytes, bytes]


async def serve(coordinator: Member, federation: Path, listen: Address, folder: Path, timeouts: Timeouts) -> NoReturn:
    """Run the coordinator for ever. It needs no orderly shutdown: if killed at any moment, it resumes on restart."""
    with storage.claim(folder):
        connections = SiteConnections(coordinator.roster.having("site"), timeouts)
        scheduler = Scheduler(folder, connections, coordinator.roster.having("analyst"))
        membership = Membership(federation, coordinator.roster)
        membership.listeners.append(lambda roster: connections.admit(roster.having("site")))
        membership.listeners.append(lambda roster: scheduler.admit(roster.having("analyst")))
        server = grpc.aio.server(options=calls.server_options())
        server.add_generic_rpc_handlers([Service(membership, connections, scheduler).handler()])
        try:
            server.add_secure_port(str(listen), calls.server_credentials(coordinator, lambda: membership.roster))
        except RuntimeError:
            raise ColonnadeError(
                f"cannot listen on {listen}: the port is taken or needs privileges, or this machine has no such "
                "address; choose another with --listen"
            ) from None
        await server.start()
        _log.info("Listening on %s, with state in %s", listen, folder)
        watching = asyncio.create_task(membership.watch())
        try:
            await scheduler.run()
        finally:
            watching.cancel()
            await server.stop(None)


@dataclass(frozen=True)
class Call:
    party: Party
    hello: service_pb2.Hello
    context: Context
    membership: Membership

    @property
    def analyst(self) -> str | None:
        return self.party.name if self.party.role == "analyst" else None

    async def send(self, message: Message) -> None:
        self.party.check_dates()
        self.membership.check(self.party)
        await self.context.write(message.SerializeToString())


class Service:
    def __init__(self, membership: Membership, connections: SiteConnections, scheduler: Scheduler) -> None:
        self._membership, self._connections, self._scheduler = membership, connections, scheduler
        self._uploading = defaultdict[str, asyncio.Lock](asyncio.Lock)

    def handler(self) -> grpc.GenericRpcHandler:
        """Build the handlers. Each takes and returns raw bytes, so nothing is parsed before the caller is known."""
        methods: dict[str, tuple[list[Role], Callable[[Call], Awaitable[None]]]] = {
            "Attend": (["site"], self._attend),
            "Describe": (["site", "analyst", "coordinator"], self._describe),
            "Submit": (["analyst"], self._submit),
            "Watch": (["analyst"], self._watch),
            "Collect": (["analyst"], self._collect),
            "List": (["analyst", "coordinator"], self._list),
            "Cancel": (["analyst", "coordinator"], self._cancel),
        }
        handlers: Any = {n: grpc.stream_stream_rpc_method_handler(partial(self._guard, *m)) for n, m in methods.items()}
        return grpc.method_handlers_generic_handler(calls.SERVICE.full_name, handlers)

    async def _guard(self, roles: list[Role], method: Callable[[Call], Any], _: object, context: Context) -> None:
        code, party = grpc.StatusCode.UNAUTHENTICATED, None
        try:
            party = self._identify(context)
            code = grpc.StatusCode.PERMISSION_DENIED
            party.check_role(roles)
            code = grpc.StatusCode.FAILED_PRECONDITION
            await method(Call(party, _hello(party, context), context, self._membership))
            return
        except ReplacedError as error:
            code, reason = grpc.StatusCode.ALREADY_EXISTS, str(error)
        except DecodeError:
            code, reason = grpc.StatusCode.INVALID_ARGUMENT, "a message could not be read"
        except (grpc.aio.BaseError, asyncio.InvalidStateError):  # The caller has gone.
            return
        except Exception as error:
            reason = explain(error)
        _log.info("Refused %s: %r", party or context.peer(), reason)
        listed = party in self._membership.roster.parties
        if party and listed and [party.role] == roles == ["site"] and code is not grpc.StatusCode.ALREADY_EXISTS:
            self._connections.rejections[party.name] = reason
        with suppress(grpc.aio.InternalError):
            await context.abort(code, reason)

    def _identify(self, context: Context) -> Party:
        """Find the caller by its whole certificate.

        A name in the certificate would not be enough, since TLS accepts any certificate that a listed one has signed.
        """
        [presented] = context.auth_context()["x509_pem_cert"]
        roster, certificate = self._membership.roster, x509.load_pem_x509_certificate(presented)
        party = next((each for each in roster.parties if each.certificate == certificate), None)
        if party is None:
            raise ColonnadeError("this certificate is not listed in the coordinator's federation file; have it added")
        party.check_dates()
        roster.coordinator.check_dates()
        return party

    async def _attend(self, call: Call) -> None:
        await call.context.send_initial_metadata(calls.greeting())
        self._membership.check(call.party)
        await self._connections.connect(call.party.name, Connection(call.hello, call.context.write), _incoming(call))

    async def _describe(self, call: Call) -> None:
        await self._membership.refresh()
        overview = service_pb2.Overview(release=calls.RELEASE)
        for name in self._connections.sites:
            hello = connection.hello if (connection := self._connections.connected.get(name)) else service_pb2.Hello()
            overview.sites.add(
                name=name, absence=self._connections.absence(name), release=hello.release, labels=hello.labels
            )
        await call.send(overview)

    async def _submit(self, call: Call) -> None:
        async with self._uploading[call.party.name]:
            document = bytearray()
            async for piece in _incoming(call):
                document += service_pb2.Piece.FromString(piece).data
                if len(document) > submissions.MAX_JOB_BYTES:
                    raise ColonnadeError(submissions.TOO_LARGE)
            submission = await asyncio.to_thread(submissions.decode, submissions.Submission, bytes(document))
        await self._membership.refresh()
        self._membership.check(call.party)
        await self._report(call, self._scheduler.submit(call.party.name, submission))

    async def _watch(self, call: Call) -> None:
        record, last = await self._named_job(call), None
        for _ in range(_REPORTS_PER_WATCH):
            if (status := self._scheduler.report(record)) != last:
                await call.send(service_pb2.JobStatus(**asdict(last := status)))
            if status.ended:
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(record.ended.wait(), _SECONDS_BETWEEN_REPORTS)

    async def _collect(self, call: Call) -> None:
        for piece in calls.pieces(submissions.encode(self._scheduler.delivery(await self._named_job(call)))):
            await call.send(piece)

    async def _list(self, call: Call) -> None:
        for record in self._scheduler.records(call.analyst):
            await self._report(call, record)

    async def _cancel(self, call: Call) -> None:
        self._scheduler.cancel(record := await self._named_job(call))
        await self._report(call, record)

    async def _named_job(self, call: Call) -> JobRecord:
        name = service_pb2.JobName.FromString(await anext(_incoming(call), b"")).name
        self._membership.check(call.party)
        return self._scheduler.record(call.analyst, name)

    async def _report(self, call: Call, record: JobRecord) -> None:
        await call.send(service_pb2.JobStatus(**asdict(self._scheduler.report(record))))


async def _incoming(call: Call) -> AsyncIterator[bytes]:
    while isinstance(message := await call.context.read(), bytes):
        yield message


def _hello(party: Party, context: Context) -> service_pb2.Hello:
    metadata: Any = context.invocation_metadata()
    hello = service_pb2.Hello.FromString(dict(metadata).get(calls.HELLO, b""))
    if hello.protocol != calls.VERSION:
        raise ColonnadeError(
            f"{party} runs release {hello.release[:40]!r} with protocol {hello.protocol}, and the coordinator "
            f"{calls.RELEASE!r} with protocol {calls.VERSION}; install the same release at both"
        )
    return hello
