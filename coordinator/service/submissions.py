"""The JSON form of jobs and results, used between an analyst and the service and in the service's state folder."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeVar

from coordinator.api import jobs, results
from coordinator.discovery.migration import rebuild_result
from protocol.errors import ColonnadeError
from protocol.host import storage

Document = TypeVar("Document", "Submission", "Delivery")
State = Literal["queued", "running", "done", "failed", "cancelled"]

NAME = re.compile("[0-9a-f]{10}")
MAX_JOB_BYTES = 32 << 20
TOO_LARGE = f"the job is above the limit of {MAX_JOB_BYTES >> 20} MiB; shorten the catalog"

COMMANDS: dict[str, tuple[type[Any], type[Any]]] = {
    "check": (jobs.Check, results.CheckResult),
    "rank": (jobs.Rank, results.RankResult),
    "train": (jobs.Train, results.TrainResult),
    "select": (jobs.Select, results.SelectResult),
    "run": (jobs.Run, results.RunResult),
    "predict": (jobs.Predict, results.SealedScores),
}


@dataclass(frozen=True)
class JobStatus:
    """A job's state and progress. The message of the same name in protocol/service.proto describes the fields."""

    name: str
    analyst: str
    command: str
    label: str
    submitted: str
    state: State = "queued"
    detail: str = ""
    done: int = 0
    total: int = 0
    starts: int = 0
    sites: Sequence[str] = ()

    @staticmethod
    def upgrade(plain: dict[str, Any]) -> None:
        """From format 1, in which every job used the whole roster."""
        plain["sites"] = []

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")


@dataclass(frozen=True)
class Submission:
    """A job as an analyst sends it. The analyst chooses its random name, so a retry does not create a second job."""

    name: str
    command: str
    settings: dict[str, Any]
    id: str | None = None

    def __post_init__(self) -> None:
        if not NAME.fullmatch(self.name) or self.command not in COMMANDS:
            raise ValueError("the job's name is malformed, or its command is unknown")

    @staticmethod
    def upgrade(plain: dict[str, Any]) -> None:
        """From format 1, whose jobs were all about the rows that every site has."""
        if plain["command"] != "predict":
            plain["settings"]["population"] = jobs.SHARED

    @classmethod
    def of(cls, name: str, job: jobs.Job | jobs.Predict, id: str | None) -> "Submission":
        return cls(name, type(job).__name__.lower(), asdict(job), id)

    def content(self) -> jobs.Job | jobs.Predict:
        return storage.rebuild(COMMANDS[self.command][0], self.settings)


@dataclass(frozen=True)
class Delivery:
    """A finished job's result, with the submission that it answers."""

    submission: Submission
    outcome: dict[str, Any]

    @staticmethod
    def upgrade(plain: dict[str, Any]) -> None:
        Submission.upgrade(plain["submission"])

    def content(self) -> Any:
        return rebuild_result(COMMANDS[self.submission.command][1], self.outcome, self.submission.content())


def encode(document: Submission | Delivery) -> bytes:
    # A job may hold NumPy arrays and scalars, as it may in a simulation.
    text = json.dumps(asdict(document), default=lambda value: value.tolist(), ensure_ascii=False)
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise ColonnadeError("a name in the job is not valid text; check the encoding of your terminal") from None


def decode(kind: type[Document], data: bytes) -> Document:
    """Parse and validate a document, including the job or the result inside it."""
    try:
        document = storage.rebuild(kind, json.loads(data))
        document.content()
        encode(document)  # JSON escapes can hold lone surrogates, which no protobuf message could carry.
        return document
    except (ValueError, RecursionError):
        raise ColonnadeError(
            "a job or a result could not be read; check that the analyst and the coordinator run the same release"
        ) from None
