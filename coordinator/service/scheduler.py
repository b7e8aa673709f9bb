"""Queues the service's jobs and runs them one at a time.

Jobs are kept on disk, so they survive a crash, and go on when the analyst disconnects. A job's folder holds its
submission, its status, its ranking so far and, at the end, its delivery (the result). It also holds a receipt: a copy
of the first status, which says whose job it is if the status is damaged. Encrypted scores have an entry for each row,
so they are kept only in memory.
"""

import asyncio
import logging
import os
import traceback
from collections.abc import Container
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from coordinator.api.jobs import Job, Predict, Run, Select
from coordinator.background import in_subprocess
from coordinator.execute import execute
from coordinator.service.connections import SessionTransport, SiteAwayError, SiteConnections, SiteRestartedError
from coordinator.service.submissions import Delivery, JobStatus, State, Submission
from coordinator.sites import JobContext, choose_sites
from protocol.errors import ColonnadeError
from protocol.host import storage

_log = logging.getLogger(__name__)

MAX_UNFINISHED = 100  # For each analyst.
MAX_STARTS = 20  # Otherwise a job that crashes a party would restart for ever.
_SCORES_LIFETIME = 3600  # Seconds.
_SCORES_PER_ANALYST = 4


@dataclass
class JobRecord:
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
    def __init__(self, folder: Path, connections: SiteConnections, analysts: Container[str]) -> None:
        self._folder, self._connections = folder, connections
        self._records: dict[str, JobRecord] = {}
        self._scores: dict[str, Delivery] = {}
        self._queue = asyncio.Queue[JobRecord]()
        stored = [JobRecord(each, status) for each in folder.glob("job-*/") if (status := _stored_status(each))]
        for record in sorted(stored, key=lambda record: record.status.submitted):
            if not record.status.ended and not (record.folder / "submission.json").exists():
                record.end("cancelled")
            elif not record.status.ended and not record.status.sites:  # From format 1.
                record.status = replace(record.status, sites=sorted(connections.sites))
                with suppress(OSError):  # The job reports a full disk when it starts.
                    record.change()
            self._register(record)
        self.admit(analysts)

    def admit(self, analysts: Container[str]) -> None:
        """Run jobs for these analysts alone, and end the unfinished jobs of any other."""
        for record in self._records.values():
            if not record.status.ended and record.status.analyst not in analysts:
                record.end("failed", "its analyst is no longer in the federation")
                if record.work:
                    record.work.cancel()

    def submit(self, analyst: str, submission: Submission) -> JobRecord:
        """Queue a job, and fix its sites, so that one that joins later does not change it."""
        if submission.name in self._records:
            return self.record(analyst, submission.name)
        if sum(not record.status.ended for record in self.records(analyst)) >= MAX_UNFINISHED:
            raise ColonnadeError(f"you have {MAX_UNFINISHED} jobs waiting; let some finish, or cancel them")
        sites = choose_sites(self._connections.sites, submission.content().only)
        label = submission.settings.get("label", "")
        status = JobStatus(submission.name, analyst, submission.command, label, storage.now(), sites=sites)
        record = JobRecord(self._folder / f"job-{submission.name}", status)
        record.folder.mkdir(exist_ok=True)
        storage.save(record.folder / "submission.json", submission)
        record.change()
        storage.save(record.folder / "receipt.json", status)
        _log.info("Job %s: %s, for analyst %s", status.name, status.command, analyst)
        self._register(record)
        return record

    def records(self, analyst: str | None) -> list[JobRecord]:
        """Return an analyst's jobs. None stands for the coordinator's operator, who sees every job."""
        return [record for record in self._records.values() if analyst in (None, record.status.analyst)]

    def record(self, analyst: str | None, name: str) -> JobRecord:
        record = self._records.get(name)
        if record and analyst and not record.status.analyst:
            raise ColonnadeError(f"job {name}: {record.status.detail}")
        if record is None or analyst not in (None, record.status.analyst):
            raise ColonnadeError(f"you have no job {name[:40]!r}; see `colonnade jobs list`")
        return record

    def report(self, record: JobRecord) -> JobStatus:
        """Return a job's stored status, with its current step or its place in the queue."""
        if record.status.ended:
            return record.status
        if record.work:
            step, done, total = record.step
            return replace(record.status, detail=record.waiting or step, done=done, total=total)
        unfinished = [other for other in self._records.values() if not other.status.ended]
        ahead = unfinished.index(record)
        if not ahead:
            return replace(record.status, detail="Starting")
        return replace(record.status, detail=f"Queued behind {ahead} {'job' if ahead == 1 else 'jobs'}")

    def delivery(self, record: JobRecord) -> Delivery:
        if record.status.state != "done":
            raise ColonnadeError(f"job {record.status.name} is {record.status.state}, so it has no result")
        if record.status.command != "predict":
            return storage.load(record.folder / "delivery.json", Delivery)
        if record.status.name not in self._scores:
            raise ColonnadeError(
                "the scores are no longer available: the coordinator drops them after an hour, when it restarts, "
                f"or once you have {_SCORES_PER_ANALYST} newer results; run `predict` again"
            )
        return self._scores[record.status.name]

    def cancel(self, record: JobRecord) -> None:
        if not record.status.ended:
            # Deleting a file works even on a full disk, where the new status cannot be saved.
            (record.folder / "submission.json").unlink(missing_ok=True)
            record.end("cancelled")
            if record.work:
                record.work.cancel()

    async def run(self) -> NoReturn:
        while True:
            record = await self._queue.get()
            if not record.status.ended:
                record.work = asyncio.create_task(self._run_job(record))
                await asyncio.wait([record.work])
                self._connections.close_sessions()

    def _register(self, record: JobRecord) -> None:
        self._records[record.status.name] = record
        if not record.status.ended:
            self._queue.put_nowait(record)

    async def _run_job(self, record: JobRecord) -> None:
        try:
            submission = storage.load(record.folder / "submission.json", Submission)
            delivery = Delivery(submission, asdict(await self._run_with_restarts(record, submission)))
            if submission.command == "predict":
                self._keep_scores(record, delivery)
            else:
                storage.save(record.folder / "delivery.json", delivery)
            record.end("done")
        except Exception as error:
            record.end("failed", explain(error))

    def _keep_scores(self, record: JobRecord, delivery: Delivery) -> None:
        self._scores[record.status.name] = delivery
        own = [name for name in self._scores if self._records[name].status.analyst == record.status.analyst]
        for name in own[:-_SCORES_PER_ANALYST]:
            del self._scores[name]
        asyncio.get_running_loop().call_later(_SCORES_LIFETIME, self._scores.pop, record.status.name, None)

    async def _run_with_restarts(self, record: JobRecord, submission: Submission) -> Any:
        job = self._within_limits(submission.content())
        selecting = partial(in_subprocess, record.ended.is_set)
        context = JobContext(
            submission.name, record.status.analyst, submission.id, record.folder / "ranking.json", selecting
        )
        restarted, sites = "the coordinator", record.status.sites
        while record.status.starts < MAX_STARTS:
            record.change(state="running", starts=record.status.starts + 1)
            transport = SessionTransport(self._connections, sites, lambda text: setattr(record, "waiting", text))
            # Use a new thread, since a cancelled job's thread may still be in a long computation.
            thread = ThreadPoolExecutor(1, "job")
            try:
                work = thread.submit(execute, job, transport, lambda *step: setattr(record, "step", step), context)
                return await asyncio.wrap_future(work)
            except SiteRestartedError as site:
                restarted = f"site {site}"
                _log.info("Job %s starts again under a new key, since %s has restarted", submission.name, restarted)
            except SiteAwayError as error:
                present = ",".join(site for site in sites if site in self._connections.connected)
                if isinstance(job, Predict) or not present:
                    raise
                raise ColonnadeError(
                    f"{error}. To go on with the sites that are there, give --only {present}"
                ) from None
            finally:
                transport.end()
                thread.shutdown(wait=False)
        raise ColonnadeError(
            f"the job was cut off {MAX_STARTS} times, last by a restart of {restarted}; check that it has enough memory"
        )

    def _within_limits(self, job: Job | Predict) -> Job | Predict:
        """Cap the job's time limit, so that a hard solve cannot block the queue. If stopped, it reports its gap."""
        if isinstance(job, Run | Select) and job.budget:
            limits = [limit for limit in (job.budget.time_limit, self._connections.timeouts.step) if limit is not None]
            return replace(job, budget=replace(job.budget, time_limit=min(limits)))
        return job


def _stored_status(folder: Path) -> JobStatus | None:
    """Read a job's status from its folder. Return None if the job was never accepted.

    A damaged status is replaced by one that has ended. An ended job is never saved again, so the file is left as it is.
    """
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
    """Return the message that an analyst gets for an error.

    Another library's error text may quote the contents of a message, so it is neither returned nor logged.
    """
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
