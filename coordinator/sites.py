"""Sends requests to the sites and collects their replies, over any transport."""

import copy
import operator
import secrets
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar, runtime_checkable

from google.protobuf.message import DecodeError

from coordinator.api.progress import Progress
from protocol import messages_pb2 as pb
from protocol.errors import ColonnadeError
from protocol.transport import chunks

Name = TypeVar("Name")
Question = TypeVar("Question")
Answer = TypeVar("Answer")
Outcome = TypeVar("Outcome")


class Transport(Protocol):
    @property
    def sites(self) -> Sequence[str]: ...

    def call(self, requests: Mapping[str, bytes]) -> Mapping[str, bytes]:
        """Deliver each site's request, all at once if possible, and return the replies."""


@runtime_checkable
class RemoteTransport(Protocol):
    """A transport whose sites may be absent or slow."""

    def call_any(self, requests: Mapping[str, bytes]) -> tuple[str, bytes]:
        """Return the first site that answers without refusing, and its reply. Raise if none does."""


@dataclass(frozen=True)
class JobContext:
    """Who submitted a deployed job, and what the server provides for it. A simulation uses the defaults."""

    job: str = ""
    analyst: str = ""
    id: str | None = None
    """The ID column, if the analyst named one."""
    checkpoint: Path | None = None
    """Where the ranking is kept, so that it can resume."""
    call_apart: Callable[..., Any] = operator.call
    """Calls a function that may take long and cannot be interrupted. A server does so in another process."""


class RefusalError(ColonnadeError):
    """Gives the first site's reason, and names the other sites that refused."""

    def __init__(self, reasons: Mapping[str, str]) -> None:
        first, *others = self.reasons = reasons
        also = f" ({', '.join(others)} refused too)" if others else ""
        super().__init__(f"site {first}: {reasons[first]}{also}")

    def __reduce__(self) -> tuple[type["RefusalError"], tuple[Mapping[str, str]]]:
        return RefusalError, (self.reasons,)


def choose_sites(known: Iterable[str], names: Iterable[str] | None) -> list[str]:
    """Return the named sites in order, each once. None stands for all the `known` ones."""
    everyone = sorted(known)
    chosen = everyone if names is None else sorted(set(names))
    if unknown := [name for name in chosen if name not in everyone]:
        raise ColonnadeError(f"there is no site {unknown[0][:64]!r}; in --only, choose among {', '.join(everyone)}")
    if not chosen:
        raise ColonnadeError(f"a job needs at least one site; choose among {', '.join(everyone)}")
    return chosen


def in_lockstep(
    tasks: Mapping[Name, Generator[Question, Answer, Outcome]],
    ask: Callable[[dict[Name, Question]], Mapping[Name, Answer]],
) -> dict[Name, Outcome]:
    """Run generators side by side, putting their questions to `ask` together. It may leave some for a later call."""
    questions: dict[Name, Question] = {}
    outcomes: dict[Name, Outcome] = {}
    answers: Mapping[Name, Any] = dict.fromkeys(tasks)
    while True:
        for name, answer in answers.items():
            try:
                questions[name] = tasks[name].send(answer)
            except StopIteration as stop:
                outcomes[name] = stop.value
                questions.pop(name, None)
        if not questions:
            return {name: outcomes[name] for name in tasks}
        answers = ask(questions)


class Sites:
    """Numbers the operations of one session. A site is known by its position in the sorted `names`."""

    def __init__(self, transport: Transport, progress: Progress, context: JobContext | None = None) -> None:
        self.names = sorted(transport.sites)
        self.progress = progress
        self.context = context or JobContext()
        self._transport = transport
        self._operation = 0
        chunks.keep_buffers()

    def __len__(self) -> int:
        return len(self.names)

    def among(self, names: Iterable[str] | None) -> "Sites":
        """Return some of these sites, numbered afresh. They must agree a new key, and the others are asked no more."""
        chosen = copy.copy(self)
        chosen.names = choose_sites(self.names, names)
        return chosen

    def of_model(self, model: str) -> "Sites":
        """Return the sites that have a part in a stored model. Any site that took part in its training can tell."""
        self.progress("Finding the model's sites", 0, 0)
        self._operation += 1
        requests = {
            name: pb.Request(
                operation=self._operation, locate=pb.Locate(greet=self.among([name]).greeting().greet, model=model)
            )
            for name in self.names
        }
        needed = self._first_answer(requests).located.sites
        if absent := sorted({*needed} - {*self.names}):
            raise ColonnadeError(f"model {model} needs site {absent[0]}, which is not among the sites; add it")
        return self.among(needed)

    def greeting(self) -> pb.Request:
        """Return a request that starts a new session among these sites, and ends any earlier one."""
        job, analyst = self.context.job, self.context.analyst
        return pb.Request(greet=pb.Greet(nonce=secrets.token_bytes(16), job=job, analyst=analyst, sites=self.names))

    def ask(self, requests: Mapping[int, pb.Request]) -> dict[int, pb.Reply]:
        """Carry out one operation. A refusal ends the job."""
        self._operation += 1
        for request in requests.values():
            request.operation = self._operation
        exchanges = {self.names[site]: _exchange(self.names[site], each) for site, each in requests.items()}
        replies = in_lockstep(exchanges, self._transport.call)
        if refusals := {name: reply.refusal for name, reply in replies.items() if reply.HasField("refusal")}:
            raise RefusalError(refusals)
        return dict(zip(requests, replies.values(), strict=True))

    def ask_each(self, requests: Sequence[pb.Request]) -> list[pb.Reply]:
        return list(self.ask(dict(enumerate(requests))).values())

    def ask_all(self, request: pb.Request) -> list[pb.Reply]:
        return self.ask_each([request] * len(self))

    def _first_answer(self, requests: Mapping[str, pb.Request]) -> pb.Reply:
        """Ask the sites in turn until one does not refuse. Each request and reply must fit in one chunk."""
        if isinstance(self._transport, RemoteTransport):
            site, data = self._transport.call_any({name: each.SerializeToString() for name, each in requests.items()})
            return in_lockstep({site: _exchange(site, requests[site])}, lambda _: {site: data})[site]
        refusals = {}
        for site, request in requests.items():
            reply = in_lockstep({site: _exchange(site, request)}, self._transport.call)[site]
            if not reply.HasField("refusal"):
                return reply
            refusals[site] = reply.refusal
        raise RefusalError(refusals)


def _exchange(site: str, request: pb.Request) -> Generator[bytes, bytes, pb.Reply]:
    with suppress(DecodeError, ColonnadeError):
        reply = yield from chunks.exchange(request.SerializeToString())
        if reply.HasField("refusal") or _subject(reply) == _subject(request):
            return reply
    raise ColonnadeError(f"site {site} sent a reply that is malformed or answers another request; restart that site")


def _subject(message: pb.Request | pb.Reply) -> tuple[int, int]:
    """A reply has the operation of its request, and its body has the same field number."""
    body = message.DESCRIPTOR.fields_by_name.get(message.WhichOneof("body") or "")
    return message.operation, body.number if body else 0
