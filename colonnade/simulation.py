"""A federation rehearsed on the user's own files."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

from colonnade.actors import ray_transport
from colonnade.hosting import InlineTransport
from colonnade.runner import Runner
from coordinator.execute import execute
from coordinator.jobs import Job, Predict
from coordinator.progress import Progress, quiet
from coordinator.results import CheckResult, Result, SealedScores
from coordinator.sites import Transport
from protocol.errors import ColonnadeError
from protocol.handshake import Identity
from protocol.roster import MAX_SITES
from site_agent.policy import Policy, Rules


class Simulation(Runner):
    """One site for each file, named after its stem or by its key. The sites run for the length of a `with` block.

    With the Ray engine, a file is opened only by its own site's process. The sites store their models under
    `models`, and by default only until the block ends.
    """

    def __init__(
        self,
        files: Sequence[str | os.PathLike[str]] | Mapping[str, str | os.PathLike[str]],
        *,
        id: str = "id",
        engine: Literal["ray", "inline"] = "ray",
        policy: str | os.PathLike[str] | None = None,
        models: str | os.PathLike[str] | None = None,
        progress: Progress = quiet,
    ) -> None:
        if engine not in ("ray", "inline"):
            raise ColonnadeError("--engine must be ray or inline")
        if isinstance(files, str) or not 1 <= len(files) <= MAX_SITES:
            raise ColonnadeError(f"a simulation takes a list of 1 to {MAX_SITES} files; give --site once for each")
        rules = Rules.read(policy)
        self._policies: dict[str, Policy] = {}
        for name, file in files.items() if isinstance(files, Mapping) else ((Path(f).stem, f) for f in files):
            path = Path(file)
            if name != Path(name).name or name in ("", ".."):
                raise ColonnadeError(f"{name!r} cannot name a site; use a name that could be a file's")
            if not path.exists():
                raise ColonnadeError(f"site {name}: there is no file {path}; check the path given to --site")
            if name in self._policies:
                raise ColonnadeError(f"two sites would be named {name}, after their files; rename one file")
            self._policies[name] = Policy(path.absolute(), id, labels=["*"], rules=rules, splits=["*"])
        self._engine, self._progress, self._models = engine, progress, models
        self._analyst = Identity.fresh("")
        self._running = ExitStack()
        self.transport: Transport | None = None

    def __enter__(self) -> Self:
        folder = Path(self._models or self._running.enter_context(tempfile.TemporaryDirectory())).absolute()
        policies = {name: replace(policy, models=folder / name) for name, policy in self._policies.items()}
        if self._engine == "ray":
            self._progress("Starting the sites", 0, 0)
            self.transport = self._running.enter_context(ray_transport(policies, self._analyst.public_key))
        else:
            self.transport = InlineTransport(policies, self._analyst.public_key)
        return self

    def __exit__(self, *error: object) -> None:
        self.transport = None
        self._running.close()

    def _run(self, job: Job | Predict) -> Result | CheckResult | SealedScores:
        """The files are read afresh, and the policy counts afresh."""
        if self.transport is None:
            raise ColonnadeError("the sites are not running; submit jobs inside `with Simulation(...) as sites:`")
        return execute(job, self.transport, self._progress)
