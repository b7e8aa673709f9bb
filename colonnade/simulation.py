"""A federation rehearsed on the user's own files."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Literal, Self

from colonnade.actors import ray_transport
from colonnade.hosting import InlineTransport
from colonnade.runner import Runner
from coordinator.execute import execute
from coordinator.jobs import Job
from coordinator.progress import Progress, quiet
from coordinator.results import CheckResult, Result
from coordinator.sites import Transport
from protocol.errors import ColonnadeError
from protocol.roster import MAX_SITES
from site_agent.policy import Policy, Rules


class Simulation(Runner):
    """One site for each file, named after its stem. The sites run for the length of a `with` block.

    With the Ray engine, a file is opened only by its own site's process.
    """

    def __init__(
        self,
        files: Sequence[str | os.PathLike[str]],
        *,
        id: str = "id",
        engine: Literal["ray", "inline"] = "ray",
        policy: str | os.PathLike[str] | None = None,
        progress: Progress = quiet,
    ) -> None:
        if engine not in ("ray", "inline"):
            raise ColonnadeError("--engine must be ray or inline")
        if isinstance(files, str) or not 1 <= len(files) <= MAX_SITES:
            raise ColonnadeError(f"a simulation takes a list of 1 to {MAX_SITES} files; give --site once for each")
        rules = Rules.read(policy)
        self._policies: dict[str, Policy] = {}
        for path in map(Path, files):
            if not path.exists():
                raise ColonnadeError(f"site {path.stem}: there is no file {path}; check the path given to --site")
            if path.stem in self._policies:
                raise ColonnadeError(f"two sites would be named {path.stem}, after their files; rename one file")
            self._policies[path.stem] = Policy(path.absolute(), id, labels=["*"], rules=rules)
        self._engine, self._progress = engine, progress
        self._running = ExitStack()
        self.transport: Transport | None = None

    def __enter__(self) -> Self:
        if self._engine == "ray":
            self._progress("Starting the sites", 0, 0)
            self.transport = self._running.enter_context(ray_transport(self._policies))
        else:
            self.transport = InlineTransport(self._policies)
        return self

    def __exit__(self, *error: object) -> None:
        self.transport = None
        self._running.close()

    def _run(self, job: Job) -> Result | CheckResult:
        """The files are read afresh, and the policy counts afresh."""
        if self.transport is None:
            raise ColonnadeError("the sites are not running; submit jobs inside `with Simulation(...) as sites:`")
        return execute(job, self.transport, self._progress)
