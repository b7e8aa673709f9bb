"""An analyst's client for a deployed federation. It sends jobs to the coordinator, and gets only results back."""

import os
import secrets
from collections.abc import Iterable
from dataclasses import fields, replace
from typing import Any

from colonnade.deployed.connection import Connection, UnreachableError
from colonnade.files.runs import FederationFiles
from colonnade.files.sources import Id
from colonnade.parameters import SHARED
from colonnade.runner import Runner
from coordinator.api.jobs import Job, Predict
from coordinator.api.progress import Progress, quiet
from coordinator.api.signatures import public
from coordinator.service import submissions
from coordinator.service.submissions import Delivery, JobStatus, Submission
from protocol import service_pb2
from protocol.errors import ColonnadeError
from protocol.transport import calls
from protocol.transport.roster import Member
from site_agent.governance.policy_files import id_of

# Timeouts in seconds: for a call that carries a status, and for one that carries a job or a result.
_SHORT, _LONG = 60, 900


@public(SHARED)
class Deployment(Runner):
    """An analyst's connection to deployed sites, through their coordinator.

    Jobs run at the coordinator, so they continue after this object is closed or your program ends. With the
    coordinator's own key, you can list and cancel everyone's jobs, but do nothing else.

    Parameters
    ----------
    id : str or list of str
        The ID column or columns that you expect. A site whose policy names another refuses the job. By default, each
        site uses the one in its policy.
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
        """Close the connection. Jobs that were started continue at the coordinator."""
        self._connection.close()

    @public(SHARED)
    def start(self, job: Job | Predict) -> str:
        """Queue a job without waiting for it, and return its name, which `fetch` and `cancel` take."""
        name = secrets.token_hex(5)
        document = submissions.encode(Submission.of(name, job, self._id))
        if len(document) > submissions.MAX_JOB_BYTES:
            raise ColonnadeError(submissions.TOO_LARGE)
        return self._connection.call("Submit", lambda: calls.pieces(document), _status, _LONG).name

    @public()
    def fetch(self, name: str) -> Any:
        """Wait for a job to finish, and return its result.

        Parameters
        ----------
        name : str
            The job's name, from `start` or `jobs`.
        """
        return self.collect(name)[1]

    @public(fetch)
    def collect(self, name: str) -> tuple[Submission, Any]:
        """Wait for a job to finish, and return both the submitted job and its result."""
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
        """Return the status of each of your jobs, oldest first."""
        return self._connection.call("List", service_pb2.Nothing, lambda found: [*map(_status, found)], _SHORT)

    @public(fetch)
    def cancel(self, name: str) -> JobStatus:
        """Cancel a queued or running job, and return its status. A job that has already ended is not changed."""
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
    values = {field.name: getattr(message, field.name) for field in fields(JobStatus)}
    return replace(JobStatus(**values), sites=list(message.sites))


def _joined(pieces: Iterable[service_pb2.Piece]) -> bytes:
    return b"".join(piece.data for piece in pieces)
