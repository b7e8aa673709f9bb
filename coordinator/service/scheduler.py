"""The service's jobs: queued, run one at a time, and kept on disk, so that they outlive analysts and crashes.

A job's folder holds its submission, its status, its ranking so far and, at the end, its delivery. Its receipt is a copy
of its first status, which says whose job it is if the status is damaged. Sealed scores are row-sized, so they wait in
memory alone.
"""

import asyncio
import logging
import os
import traceback
from collections.abc import Container
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from coordinator.api.jobs import Job, Predict, Run, Select
from coordinator.background import aside
from coordinator.execute import execute
from coordinator.service.connections import Conference, SiteRestartedError, Switchboard
from coordinator.service.submissions import Delivery, JobStatus, State, Submission
from coordinator.sites import Errand
from protocol.errors import ColonnadeError
from protocol.host import storage

_log = logging.getLogger(__name__)

MAX_UNFINISHED = 100  # For each analyst.
MAX_STARTS = 20  # A job that itself brings a party down must not do so for ever.
_SCORES_WAIT = 3600  # Seconds.
_SCORES_EACH = 4  # Results that wait for one analyst.


@dataclass
class Ticket:
    folder: Path
    status: JobStatus
    step: tuple[str, int, int] = ("Starting", 0, 0)
    waiting: str = ""
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    work: asyncio.Task[None] | None = None

    def change(self, **changes: Any) -> None:
        self.status = replace(self.status, **changes)
        storage.save(self.folder / "status.json", self.status)

    def end(self, state: State, detail: str = "") -> None:
        _log.info("Job %s: %s%s", self.status.name, state, detail and f", {detail!r}")
        self.ended.set()
        try:
            self.change(state=state, detail=detail)
            (self.folder / "ranking.json").unlink(missing_ok=True)
        except OSError as error:
            _log.error("Cannot store the end of job %s: %s", self.status.name, error)


class Scheduler:
    def __init__(self, folder: Path, switchboard: Switchboard, analysts: Container[str]) -> None:
        self._folder, self._switchboard = folder, switchboard
        self._tickets: dict[str, Ticket] = {}
        self._scores: dict[str, Delivery] = {}
        self._queue = asyncio.Queue[Ticket]()
        stored = [Ticket(each, status) for each in folder.glob("job-*/") if (status := _stored_status(each))]
        for ticket in sorted(stored, key=lambda ticket: ticket.status.submitted):
            if not ticket.status.ended and not (ticket.folder / "submission.json").exists():
                ticket.end("cancelled")
            elif not ticket.status.ended and ticket.status.analyst not in analysts:
                ticket.end("failed", "its analyst is no longer in the federation")
            self._enter(ticket)

    def submit(self, analyst: str, submission: Submission) -> Ticket:
        if submission.name in self._tickets:
            return self.ticket(analyst, submission.name)
        if sum(not ticket.status.ended for ticket in self.tickets(analyst)) >= MAX_UNFINISHED:
            raise ColonnadeError(f"you have {MAX_UNFINISHED} jobs waiting; let some finish, or cancel them")
        status = JobStatus(
            submission.name, analyst, submission.command, submission.settings.get("label", ""), storage.now()
        )
        ticket = Ticket(self._folder / f"job-{submission.name}", status)
        ticket.folder.mkdir(exist_ok=True)
        storage.save(ticket.folder / "submission.json", submission)
        ticket.change()
        storage.save(ticket.folder / "receipt.json", status)
        _log.info("Job %s: %s, for analyst %s", status.name, status.command, analyst)
        self._enter(ticket)
        return ticket

    def tickets(self, analyst: str | None) -> list[Ticket]:
        """None stands for the coordinator's operator, who sees every job."""
        return [ticket for ticket in self._tickets.values() if analyst in (None, ticket.status.analyst)]

    def ticket(self, analyst: str | None, name: str) -> Ticket:
        ticket = self._tickets.get(name)
        if ticket and analyst and not ticket.status.analyst:
            raise ColonnadeError(f"job {name}: {ticket.status.detail}")
        if ticket is None or analyst not in (None, ticket.status.analyst):
            raise ColonnadeError(f"you have no job {name[:40]!r}; see `colonnade jobs list`")
        return ticket

    def report(self, ticket: Ticket) -> JobStatus:
        """The stored status, with what is going on right now."""
        if ticket.status.ended:
            return ticket.status
        if ticket.work:
            step, done, total = ticket.step
            return replace(ticket.status, detail=ticket.waiting or step, done=done, total=total)
        unfinished = [other for other in self._tickets.values() if not other.status.ended]
        ahead = unfinished.index(ticket)
        return replace(ticket.status, detail=f"Queued behind {ahead} job{'s' * (ahead > 1)}" if ahead else "Starting")

    def delivery(self, ticket: Ticket) -> Delivery:
        if ticket.status.state != "done":
            raise ColonnadeError(f"job {ticket.status.name} is {ticket.status.state}, so it has no result")
        if ticket.status.command != "predict":
            return storage.load(ticket.folder / "delivery.json", Delivery)
        if ticket.status.name not in self._scores:
            raise ColonnadeError("scores wait for an hour, or until newer ones come or a restart; run `predict` again")
        return self._scores[ticket.status.name]

    def cancel(self, ticket: Ticket) -> None:
        if not ticket.status.ended:
            (ticket.folder / "submission.json").unlink(missing_ok=True)  # This holds even on a full disk.
            ticket.end("cancelled")
            if ticket.work:
                ticket.work.cancel()

    async def run(self) -> NoReturn:
        while True:
            ticket = await self._queue.get()
            if not ticket.status.ended:
                ticket.work = asyncio.create_task(self._see_through(ticket))
                await asyncio.wait([ticket.work])
                self._switchboard.dismiss()

    def _enter(self, ticket: Ticket) -> None:
        self._tickets[ticket.status.name] = ticket
        if not ticket.status.ended:
            self._queue.put_nowait(ticket)

    async def _see_through(self, ticket: Ticket) -> None:
        try:
            submission = storage.load(ticket.folder / "submission.json", Submission)
            delivery = Delivery(submission, asdict(await self._persevere(ticket, submission)))
            if submission.command == "predict":
                self._hold(ticket, delivery)
            else:
                storage.save(ticket.folder / "delivery.json", delivery)
            ticket.end("done")
        except Exception as error:
            ticket.end("failed", explain(error))

    def _hold(self, ticket: Ticket, delivery: Delivery) -> None:
        self._scores[ticket.status.name] = delivery
        own = [name for name in self._scores if self._tickets[name].status.analyst == ticket.status.analyst]
        for name in own[:-_SCORES_EACH]:
            del self._scores[name]
        asyncio.get_running_loop().call_later(_SCORES_WAIT, self._scores.pop, ticket.status.name, None)

    async def _persevere(self, ticket: Ticket, submission: Submission) -> Any:
        job = self._within_limits(submission.content())
        selecting = partial(aside, ticket.ended.is_set)
        errand = Errand(
            submission.name, ticket.status.analyst, submission.id, ticket.folder / "ranking.json", selecting
        )
        culprit = "the coordinator"
        while ticket.status.starts < MAX_STARTS:
            ticket.change(state="running", starts=ticket.status.starts + 1)
            conference = Conference(self._switchboard, lambda text: setattr(ticket, "waiting", text))
            # A thread of its own, since a cancelled job's may be in the middle of a long computation.
            thread = ThreadPoolExecutor(1, "job")
            try:
                work = thread.submit(execute, job, conference, lambda *step: setattr(ticket, "step", step), errand)
                return await asyncio.wrap_future(work)
            except SiteRestartedError as site:
                culprit = f"site {site}"
                _log.info("Job %s starts again under a new key, since %s has restarted", submission.name, culprit)
            finally:
                conference.end()
                thread.shutdown(wait=False)
        raise ColonnadeError(
            f"the job was cut off {MAX_STARTS} times, last by a restart of {culprit}; check that it has enough memory"
        )

    def _within_limits(self, job: Job | Predict) -> Job | Predict:
        """A hard solve must not hold up the queue for ever. Stopped early, it reports its gap."""
        if isinstance(job, Run | Select) and job.budget:
            limits = [limit for limit in (job.budget.time_limit, self._switchboard.patience.step) if limit is not None]
            return replace(job, budget=replace(job.budget, time_limit=min(limits)))
        return job


def _stored_status(folder: Path) -> JobStatus | None:
    """None if the job was never accepted. What stands in for a damaged status has ended, so it is never saved."""
    name = folder.name.removeprefix("job-")
    files = status_file, receipt_file, delivery_file = [folder / f"{f}.json" for f in ("status", "receipt", "delivery")]
    if not any(map(os.path.lexists, files)):
        return None
    if status := _read_status(status_file, name):
        return status
    receipt = _read_status(receipt_file, name)
    if receipt and delivery_file.exists():
        return replace(receipt, state="done")
    detail = "the coordinator's record of it is damaged; submit it again, or have the operator restore it and restart"
    return replace(receipt or JobStatus(name, "", "", "", storage.now()), state="failed", detail=detail)


def _read_status(file: Path, name: str) -> JobStatus | None:
    try:
        status = storage.load(file, JobStatus)
        if status.name != name:
            raise storage.StateError(f"{file} is that of another job; restore it from a backup")
    except (storage.StateError, OSError) as error:
        _log.error("Job %s: %s", name, error)
        return None
    return status


def explain(error: Exception) -> str:
    """What an analyst is told. Another library's text may quote a message, so it is not even logged."""
    match error:
        case storage.StateError() | OSError():
            _log.error("Cannot keep records: %s", error)
            return "the coordinator cannot use its state folder; its operator should check the disk, and read its log"
        case ColonnadeError():
            return str(error)
        case MemoryError():
            return "the job does not fit in the coordinator's memory; use fewer columns or rows"
    _log.error("%s at:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return f"the coordinator met an unexpected error ({type(error).__name__}); please report this"
