"""A real federation, as an analyst sees it: jobs go to the coordinator, and only results come back."""

import os
import secrets
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from colonnade.deployed.connection import Connection, UnreachableError
from colonnade.files.runs import FederationFiles
from colonnade.files.sources import Id
from colonnade.runner import Runner
from coordinator.api.jobs import Job, Predict
from coordinator.api.progress import Progress, quiet
from coordinator.service import submissions
from coordinator.service.submissions import Delivery, JobStatus, Submission
from protocol import service_pb2
from protocol.errors import ColonnadeError
from protocol.transport import calls
from protocol.transport.roster import Member
from site_agent.governance.policy_files import id_of

_SHORT, _LONG = 60, 900  # Seconds for a call: with a status, and with a whole job or result.


class Deployment(Runner):
    """Jobs run at the coordinator, so they outlive this object and the program that holds it.

    `id` is the ID column that you expect. A site whose policy names another refuses the job.
    The coordinator's own key may list and cancel everyone's jobs, and no more.
    """

    def __init__(
        self,
        federation: str | os.PathLike[str],
        key: str | os.PathLike[str],
        *,
        id: Id | None = None,
        progress: Progress = quiet,
    ) -> None:
        member = Member.read(federation, key, "analyst", "coordinator")
        self._connection = Connection(member, lambda text: progress(text, 0, 0))
        self._id, self._progress = None if id is None else id_of(id), progress
        super().__init__(member.identity, FederationFiles(str(federation), str(key), self._id).absolute())

    def close(self) -> None:
        self._connection.close()

    def start(self, job: Job | Predict) -> str:
        """Queue a job, and return its name."""
        name = secrets.token_hex(5)
        document = submissions.encode(Submission.of(name, job, self._id))
        if len(document) > submissions.MAX_JOB_BYTES:
            raise ColonnadeError(submissions.TOO_LARGE)
        return self._connection.call("Submit", lambda: calls.pieces(document), _status, _LONG).name

    def fetch(self, name: str) -> Any:
        """Wait for a job, and return its result."""
        return self.collect(name)[1]

    def collect(self, name: str) -> tuple[Submission, Any]:
        """Wait for a job, and return what was asked and its result."""
        asked = _named(name)
        try:
            while not (status := self._connection.call("Watch", lambda: asked, self._follow, _SHORT)).ended:
                pass
            if status.state != "done":
                raise ColonnadeError(status.detail or f"job {name} was cancelled")
            document = self._connection.call("Collect", lambda: asked, _joined, _LONG)
        except UnreachableError as error:
            raise ColonnadeError(f"{error}. Job {name} is not lost: `colonnade jobs fetch` gets it later") from None
        delivery = submissions.decode(Delivery, document)
        return delivery.submission, self._received(delivery.submission.content(), delivery.content())

    def jobs(self) -> list[JobStatus]:
        """Oldest first."""
        return self._connection.call("List", service_pb2.Nothing, lambda found: [*map(_status, found)], _SHORT)

    def cancel(self, name: str) -> JobStatus:
        """A job that has ended stays as it is."""
        asked = _named(name)
        return self._connection.call("Cancel", lambda: asked, _status, _SHORT)

    def _run(self, job: Job | Predict) -> Any:
        return self.fetch(self.start(job))

    def _follow(self, reports: Iterable[service_pb2.JobStatus]) -> JobStatus:
        for status in map(_status, reports):
            self._connection.heard()
            if not status.ended:
                self._progress(status.detail, status.done, status.total)
        return status


def _named(name: str) -> service_pb2.JobName:
    if not submissions.NAME.fullmatch(name):
        raise ColonnadeError(f"{name!r} is not the name of a job; see `colonnade jobs list`")
    return service_pb2.JobName(name=name)


def _status(message: service_pb2.JobStatus) -> JobStatus:
    return JobStatus(**{field.name: getattr(message, field.name) for field in fields(JobStatus)})


def _joined(pieces: Iterable[service_pb2.Piece]) -> bytes:
    return b"".join(piece.data for piece in pieces)
