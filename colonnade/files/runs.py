"""Run folders: where the sites were, what was asked, and what came back."""

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from colonnade import display
from colonnade.files.folders import new_folder
from coordinator.api.jobs import Job, Rank, Run
from coordinator.api.model import Model
from coordinator.api.results import RankResult, RunResult
from coordinator.service.submissions import COMMANDS
from protocol.errors import ColonnadeError
from protocol.host.storage import rebuild

if TYPE_CHECKING:
    from colonnade.files.review import Review

FORMAT = 2
REPORT, _MODELS = "report.html", "models"


@dataclass(frozen=True)
class SiteFiles:
    """The arguments of a simulation. There are no files where its sites were tables in memory."""

    sites: Sequence[str] | Mapping[str, str]
    id: str | Mapping[str, str] = "id"
    engine: Literal["ray", "inline"] = "ray"
    policy: str | Mapping[str, Any] | None = None

    def absolute(self) -> "SiteFiles":
        policy = str(Path(self.policy).absolute()) if isinstance(self.policy, str) else self.policy
        if isinstance(self.sites, Mapping):
            return replace(self, sites={name: str(Path(f).absolute()) for name, f in self.sites.items()}, policy=policy)
        return replace(self, sites=[str(Path(file).absolute()) for file in self.sites], policy=policy)


@dataclass(frozen=True)
class FederationFiles:
    """The arguments of a deployment. The key is named, never copied."""

    federation: str
    key: str
    id: str | None = None

    def absolute(self) -> "FederationFiles":
        return FederationFiles(str(Path(self.federation).absolute()), str(Path(self.key).absolute()), self.id)


@dataclass(frozen=True)
class RunFolder:
    """What a run folder records."""

    sites: SiteFiles | FederationFiles
    job: Job
    result: Any
    path: Path = Path()

    @property
    def models(self) -> Path:
        """Where its simulated sites have stored theirs."""
        return self.path / _MODELS

    def model(self, which: Literal["chosen", "baseline", "selection"] = "chosen") -> Model:
        holder = self.result if which == "chosen" else getattr(self.result, which, None)
        if (model := holder if isinstance(holder, Model) else getattr(holder, "model", None)) is None:
            fitted = isinstance(self.result, RunResult | Model)
            hint = "leave out --model" if fitted else "use a folder from `run` or `train`"
            raise ColonnadeError(f"{self.path} holds no {which} model; {hint}")
        return model

    def review(self, sheet: str | os.PathLike[str] | None = None) -> "Review":
        """The marks on `sheet`, or else on the folder's own."""
        from colonnade.files import review

        if not isinstance(self.job, Rank):
            raise ColonnadeError(f"{self.path} holds no ranking; prune a folder from `rank --out` or `run`")
        return review.read(self.path, self.result, Path(sheet) if sheet else None)

    def pruning(self, review: "Review | None" = None, **changes: Any) -> Run:
        """The job that ranks again as the review says, and prunes. `changes` are any of a `Run`'s settings."""
        marks = review or self.review()
        settings: dict[str, Any] = {"copies": True, "keep": marks.marked("keep"), "drop": marks.marked("drop")}
        return Run(**vars(self.job) | settings | changes)


def to_json(result: Any) -> str:
    return json.dumps(asdict(result), indent=2)


def write(folder: Path, run: RunFolder, models: Path | None) -> None:
    """`models` is where a simulation's sites have stored theirs."""
    record = {"format": FORMAT, "command": type(run.job).__name__.lower(), "sites": asdict(run.sites.absolute())}
    with new_folder(folder) as draft:
        (draft / "run.json").write_text(
            json.dumps(record | {"job": asdict(run.job)}, indent=2, default=lambda each: each.tolist()) + "\n"
        )
        (draft / "result.json").write_text(to_json(run.result) + "\n")
        (draft / "summary.txt").write_text(display.render(run.result, label=run.job.label), encoding="utf-8")
        holders = run.result, *(getattr(run.result, name, None) for name in ("baseline", "selection"))
        fitted = [
            each for holder in holders for each in (holder, getattr(holder, "model", None)) if isinstance(each, Model)
        ]
        for file in (file for model in fitted for file in models.glob(f"*/{model.name}.json")) if models else ():
            (draft / _MODELS / file.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, draft / _MODELS / file.parent.name)
        if isinstance(run.result, RankResult):
            from colonnade import report  # Slow to import.
            from colonnade.files import review  # Slow to import.

            review.write(draft, run.result)
            page = report.page(run.job, run.result, simulated=isinstance(run.sites, SiteFiles))
            (draft / REPORT).write_text(page, encoding="utf-8", errors="replace")


def load(run_dir: str | os.PathLike[str]) -> RunFolder:
    """Open a run folder."""
    folder = Path(run_dir)
    try:
        record, result = (json.loads((folder / name).read_bytes()) for name in ("run.json", "result.json"))
        if record["format"] > FORMAT:
            raise ColonnadeError(f"{folder} was written by a newer Colonnade; upgrade to open it")
        kind: Any = FederationFiles if "federation" in record["sites"] else SiteFiles
        job_kind, result_kind = COMMANDS[record["command"]]
        sites, job = rebuild(kind, record["sites"]), rebuild(job_kind, record["job"])
        return RunFolder(sites, job, rebuild(result_kind, result), folder)
    except (OSError, ValueError, KeyError, TypeError):
        raise ColonnadeError(f"{folder} is not a run folder, or is damaged; make one with `run`") from None
