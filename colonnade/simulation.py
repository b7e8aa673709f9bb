"""Simulated sites, which run the real protocol on the user's own tables."""

import atexit
import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

from colonnade.engines.actors import ray_transport
from colonnade.engines.hosting import InlineTransport
from colonnade.files.runs import SiteFiles
from colonnade.files.sources import Id, Sources, by_site, for_site, source_of
from colonnade.parameters import SHARED
from colonnade.predictions import Predictions
from colonnade.runner import Runner
from coordinator.api.jobs import Job, Predict
from coordinator.api.model import Model
from coordinator.api.progress import Progress, quiet
from coordinator.api.results import RunResult
from coordinator.api.signatures import public
from coordinator.execute import execute
from coordinator.sites import Transport
from protocol.crypto.handshake import Identity
from protocol.errors import ColonnadeError
from site_agent.governance.policy import Policy
from site_agent.governance.policy_files import Settings, id_of, simulation_keys, with_keys


@public(SHARED)
class Simulation(Runner):
    """A simulated federation, with one site for each table.

    The sites start with the first job. They keep their tables and bins until `close` is called or a `with` block ends.
    A file is read again if it changes.

    Parameters
    ----------
    sites : list or dict of tables
        Each table is a path, a pandas or Polars DataFrame, or an Arrow table. A dict's keys name the sites. In a list,
        a file's site is named after its stem, and the others are site1, site2 and so on.
    id : str, list of str or dict
        The column or columns that match rows across the sites. A dict gives them by site, with "*" for the rest.
    engine : {"ray", "inline"}
        With "ray", each site has its own process, and only that process opens its file. With "inline", all the sites
        run in this process, which starts faster.
    policy : path or dict
        The sites' disclosure rules and parse options: a policy file in TOML, or a dict with the same keys.
    models : path
        The folder in which the sites store their models, such as `RunFolder.models`. By default it is temporary.
    """

    def __init__(
        self,
        sites: Sources,
        *,
        id: Id | Mapping[str, Id] = "id",
        engine: Literal["ray", "inline"] = "ray",
        policy: Settings | None = None,
        models: str | os.PathLike[str] | None = None,
        progress: Progress = quiet,
    ) -> None:
        if engine not in ("ray", "inline"):
            raise ColonnadeError("--engine must be ray or inline")
        id = {str(name): each for name, each in id.items()} if isinstance(id, Mapping) else id
        tables = {name: source_of(source, copy=True) for name, source in by_site(sites).items()}
        if models is None and isinstance(id, Mapping) and (strangers := id.keys() - {*tables, "*"}):
            raise ColonnadeError(f"--id names a site {min(strangers)!r}, and the sites are {', '.join(tables)}")
        files = {name: str(table) for name, table in tables.items() if isinstance(table, Path)}
        ids = {name: id_of(each) for name, each in id.items()} if isinstance(id, Mapping) else id_of(id)
        settings = os.fspath(policy) if isinstance(policy, os.PathLike) else policy
        origin = SiteFiles(files if len(files) == len(tables) else {}, ids, engine, settings).absolute()
        super().__init__(Identity.fresh(""), origin)
        self._files, self._progress, self._running = origin, progress, ExitStack()
        self._models = Path(models or tempfile.mkdtemp(prefix="colonnade-")).absolute()
        if not models:
            weakref.finalize(self, shutil.rmtree, self._models, ignore_errors=True)

        self._policies: dict[str, Policy] = {}
        for name, table in tables.items():
            if isinstance(table, Path) and not table.exists():
                raise ColonnadeError(f"site {name}: there is no file {table}; check the path given to --site")
            data = table.absolute() if isinstance(table, Path) else table
            # A stored model may score rows at only some of the sites. So with `models`, the check that every section of
            # the policy names a site waits until a job needs all the sites.
            keys = simulation_keys(policy, name, None if models else tables)
            offer = Policy(data, id_of(for_site(id, name)), ["*"], splits=["*"], models=self._models / name, loaded={})
            self._policies[name] = with_keys(offer, keys)
        self.transport: Transport | None = None

    def __enter__(self) -> Self:
        self._start()
        return self

    @public(Runner.predict)
    def predict(self, model: Model | RunResult, rows: Sources | None = None) -> Predictions:
        """Score rows with a stored model.

        Parameters
        ----------
        rows : list or dict of tables
            The rows to score, in the same form as `sites` and with the same site names. By default, the sites' own
            tables are scored.

        Returns
        -------
        Predictions
            The ID and the score of each row.
        """
        if rows is None:
            return super().predict(model)
        settings: dict[str, Any] = vars(self._files) | {
            "sites": rows,
            "models": self._models,
            "progress": self._progress,
        }
        with Simulation(**settings) as sites:
            return sites.predict(model)

    def close(self) -> None:
        """Stop the sites, and stop Ray if it was started for them. A later job starts them again."""
        self.transport = None
        self._running.close()
        self._policies = {name: replace(policy, loaded={}) for name, policy in self._policies.items()}

    def _start(self) -> Transport:
        if self.transport is None and self._files.engine == "inline":
            self.transport = InlineTransport(self._policies, self._analyst.public_key)
        elif self.transport is None:
            self._progress("Starting the sites", 0, 0)
            self.transport = self._running.enter_context(ray_transport(self._policies, self._analyst.public_key))
            # Exit handlers run in reverse order, so registering this after Ray starts makes it run before Ray's.
            atexit.register(weakref.finalize(self, self._running.close))
        return self.transport

    def _run(self, job: Job | Predict) -> Any:
        """Simulated sites keep no ledger, so the policy's limits apply to each job separately."""
        if not isinstance(job, Predict):
            simulation_keys(self._files.policy, sites=self._policies)
        return self._received(job, execute(job, self._start(), self._progress))
