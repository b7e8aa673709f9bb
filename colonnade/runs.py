"""Run folders: where the sites were, what was asked, and what came back."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from colonnade import display
from colonnade.folders import new_folder
from coordinator.jobs import Job
from coordinator.results import RankResult
from coordinator.submissions import COMMANDS
from protocol.errors import ColonnadeError
from protocol.storage import rebuild

FORMAT = 1
MODELS, REPORT = "models", "report.html"


@dataclass(frozen=True)
class SiteFiles:
    """The arguments of a simulation."""

    files: Sequence[str] | Mapping[str, str]
    """Or by site, where a file is not named after it."""
    id: str = "id"
    engine: Literal["ray", "inline"] = "ray"
    policy: str | None = None

    @property
    def paths(self) -> list[str]:
        return list(self.files.values() if isinstance(self.files, Mapping) else self.files)

    def absolute(self) -> "SiteFiles":
        policy = self.policy and str(Path(self.policy).absolute())
        return SiteFiles([str(Path(file).absolute()) for file in self.paths], self.id, self.engine, policy)


@dataclass(frozen=True)
class FederationFiles:
    """The arguments of a deployment. The key is named, never copied."""

    federation: str
    key: str
    id: str | None = None

    def absolute(self) -> "FederationFiles":
        return FederationFiles(str(Path(self.federation).absolute()), str(Path(self.key).absolute()), self.id)


@dataclass(frozen=True)
class Stored:
    """What a run folder records."""

    sites: SiteFiles | FederationFiles
    job: Job
    result: Any


def to_json(result: Any) -> str:
    return json.dumps(asdict(result), indent=2)


def write(folder: Path, run: Stored, models: Path | None) -> None:
    """`models` is where a simulation's sites have stored theirs."""
    record = {"format": FORMAT, "command": type(run.job).__name__.lower(), "sites": asdict(run.sites.absolute())}
    with new_folder(folder) as draft:
        (draft / "run.json").write_text(json.dumps(record | {"job": asdict(run.job)}, indent=2) + "\n")
        (draft / "result.json").write_text(to_json(run.result) + "\n")
        (draft / "summary.txt").write_text(display.render(run.result, label=run.job.label), encoding="utf-8")
        if models and any(models.iterdir()):
            shutil.copytree(models, draft / MODELS)
        if isinstance(run.result, RankResult):
            from colonnade import report, review  # Slow to import.

            review.write(draft, run.result)
            page = report.page(run.job, run.result, simulated=isinstance(run.sites, SiteFiles))
            (draft / REPORT).write_text(page, encoding="utf-8", errors="replace")


def read(folder: Path) -> Stored:
    try:
        record, result = (json.loads((folder / name).read_bytes()) for name in ("run.json", "result.json"))
        if record["format"] > FORMAT:
            raise ColonnadeError(f"{folder} was written by a newer Colonnade; upgrade to open it")
        kind: Any = FederationFiles if "federation" in record["sites"] else SiteFiles
        job_kind, result_kind = COMMANDS[record["command"]]
        sites, job = rebuild(kind, record["sites"]), rebuild(job_kind, record["job"])
        return Stored(sites, job, rebuild(result_kind, result))
    except (OSError, ValueError, KeyError, TypeError):
        raise ColonnadeError(f"{folder} is not a run folder, or is damaged; make one with `run`") from None
