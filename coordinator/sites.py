"""The coordinator's line to the sites."""

from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, Protocol, TypeVar

from protocol import chunks
from protocol import messages_pb2 as pb
from protocol.errors import ColonnadeError

Name = TypeVar("Name")
Question = TypeVar("Question")
Answer = TypeVar("Answer")
Outcome = TypeVar("Outcome")

Progress = Callable[[str, int, int], None]
"""Called with a step's name, the work done and the total, which is 0 where it is not known."""


class Transport(Protocol):
    @property
    def sites(self) -> Sequence[str]: ...

    def call(self, requests: Mapping[str, bytes]) -> Mapping[str, bytes]:
        """Deliver each site's request, all at once if possible, and return the replies."""


def in_lockstep(
    tasks: Mapping[Name, Generator[Question, Answer, Outcome]],
    ask: Callable[[dict[Name, Question]], Mapping[Name, Answer]],
) -> dict[Name, Outcome]:
    """Run generators side by side, putting their questions to `ask` together. It may hold some over."""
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

    def __init__(self, transport: Transport, progress: Progress) -> None:
        self.names = sorted(transport.sites)
        self.progress = progress
        self._transport = transport
        self._operation = 0
        chunks.keep_buffers()

    def __len__(self) -> int:
        return len(self.names)

    def ask(self, requests: Mapping[int, pb.Request]) -> dict[int, pb.Reply]:
        """Carry out one operation. A refusal ends the job."""
        self._operation += 1
        for request in requests.values():
            request.operation = self._operation
        exchanges = {self.names[site]: chunks.exchange(each.SerializeToString()) for site, each in requests.items()}
        replies = in_lockstep(exchanges, self._transport.call)
        for name, reply in replies.items():
            if reply.HasField("refusal"):
                raise ColonnadeError(f"site {name}: {reply.refusal}")
        return dict(zip(requests, replies.values(), strict=True))

    def ask_each(self, requests: Sequence[pb.Request]) -> list[pb.Reply]:
        return list(self.ask(dict(enumerate(requests))).values())

    def ask_all(self, request: pb.Request) -> list[pb.Reply]:
        return self.ask_each([request] * len(self))
