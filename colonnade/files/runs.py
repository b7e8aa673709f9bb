"""Run folders, which record where the sites were, the job, and its result."""

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from colonnade import display
from colonnade.files.folders import new_folder
from coordinator.api.budget import Budget
from coordinator.api.jobs import SHARED, Auto, Criterion, Estimator, Job, Loss, Rank, Run, Task
from coordinator.api.model import Model
from coordinator.api.results import RankResult, RunResult
from coordinator.api.signatures import public, takes_settings_of
from coordinator.discovery.migration import rebuild_result
from coordinator.service.submissions import COMMANDS
from protocol.errors import ColonnadeError
from protocol.host.storage import rebuild

if TYPE_CHECKING:
    from colonnade.files.review import Review

FORMAT = 2
REPORT, _MODELS = "report.html", "models"


@dataclass(frozen=True)
class SiteFiles:
    """The arguments of a simulation. `sites` is empty if its tables were in memory."""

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
    """The arguments of a deployment. Only the path of the key is recorded, never the key itself."""

    federation: str
    key: str
    id: str | None = None

    def absolute(self) -> "FederationFiles":
        return FederationFiles(str(Path(self.federation).absolute()), str(Path(self.key).absolute()), self.id)


class RunChanges(TypedDict, total=False):
    """The keywords of `RunFolder.pruning`, for type checkers. They are the fields of `Run`, all optional."""

    label: str
    population: str | None
    holdout: float
    task: Task | None
    group: str | None
    date: str | None
    cutoff: str | None
    only: Sequence[str] | None
    loss: Loss | None
    l1: float | Auto
    l2: float | Auto | None
    max_rounds: int
    estimator: Estimator
    bins: int
    top: int
    criterion: Criterion
    keep: Sequence[str]
    drop: Sequence[str]
    copies: bool
    baseline: Sequence[str]
    splines: bool
    budget: Budget | None


@dataclass(frozen=True)
class RunFolder:
    """A saved job and its result, as `load` and `save` return them.

    Parameters
    ----------
    sites : SiteFiles or FederationFiles
        The arguments of the simulation or the deployment that ran the job.
    job : Rank, Train, Run or Select
        The job.
    result : RankResult, TrainResult, RunResult or SelectResult
        Its result.
    path : Path
        The folder.
    """

    sites: SiteFiles | FederationFiles
    job: Job
    result: Any
    path: Path = Path()

    @property
    def models(self) -> Path:
        """The folder of the models that simulated sites stored. Pass it to `Simulation` as `models`."""
        return self.path / _MODELS

    @public()
    def model(self, which: Literal["chosen", "baseline", "selection"] = "chosen") -> Model:
        """Return one of the folder's models, to pass to `predict`.

        Parameters
        ----------
        which : {"chosen", "baseline", "selection"}
            The job's main model, the model of a run's baseline features, or that of the features selected for a budget.
        """
        holder = self.result if which == "chosen" else getattr(self.result, which, None)
        if (model := holder if isinstance(holder, Model) else getattr(holder, "model", None)) is None:
            fitted = isinstance(self.result, RunResult | Model)
            hint = "leave out --model" if fitted else "use a folder from `run` or `train`"
            raise ColonnadeError(f"{self.path} holds no {which} model; {hint}")
        return model

    @public()
    def review(self, sheet: str | os.PathLike[str] | None = None) -> "Review":
        """Read the keep and drop marks on a review sheet.

        Parameters
        ----------
        sheet : path
            The marked sheet. By default, whichever of the folder's own sheets has been marked.
        """
        from colonnade.files import review

        if not isinstance(self.job, Rank):
            raise ColonnadeError(f"{self.path} holds no ranking; prune a folder from `rank --out` or `run`")
        return review.read(self.path, self.result, Path(sheet) if sheet else None)

    @public(Run)
    @takes_settings_of(Run, default=...)
    def pruning(self, review: "Review | None" = None, **changes: Unpack[RunChanges]) -> Run:
        """Return the `Run` job that ranks again with the review's marks, and then prunes.

        A setting that you leave out is as stored in the folder, whatever default is described below. The exceptions are
        `keep` and `drop`, which come from the review, and `copies`, which is True. A deployed run is continued on
        the sites that it used, even if others have joined since.

        Parameters
        ----------
        review : Review
            The marks to apply, from the `review` method. By default, those on the folder's own sheet.
        """
        marks = review or self.review()
        settings: dict[str, Any] = {"copies": True, "keep": marks.marked("keep"), "drop": marks.marked("drop")}
        if isinstance(self.sites, FederationFiles) and self.job.only is None:
            settings["only"] = [each.site for each in self.result.alignment.sites]
        settings |= {name: value for name, value in changes.items() if value is not ...}
        return Run(**vars(self.job) | settings)


def to_json(result: Any) -> str:
    return json.dumps(asdict(result), indent=2)


def write(folder: Path, run: RunFolder, models: Path | None) -> None:
    """Write a run folder. `models` is the folder in which simulated sites stored their models."""
    record = {"format": FORMAT, "command": type(run.job).__name__.lower(), "sites": asdict(run.sites.absolute())}
    with new_folder(folder) as draft:
        (draft / "run.json").write_text(
            json.dumps(record | {"job": asdict(run.job)}, indent=2, default=lambda each: each.tolist()) + "\n"
        )
        (draft / "result.json").write_text(to_json(run.result) + "\n")
        (draft / "summary.txt").write_text(display.render(run.result), encoding="utf-8")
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


@public()
def load(run_dir: str | os.PathLike[str]) -> RunFolder:
    """Open a run folder.

    Parameters
    ----------
    run_dir : path
        A folder that `save` or the command line wrote.

    Returns
    -------
    RunFolder
        Its job, its result and its models.
    """
    folder = Path(run_dir)
    try:
        record, result = (json.loads((folder / name).read_bytes()) for name in ("run.json", "result.json"))
        if record["format"] > FORMAT:
            raise ColonnadeError(f"{folder} was written by a newer Colonnade; upgrade to open it")
        kind: Any = FederationFiles if "federation" in record["sites"] else SiteFiles
        job_kind, result_kind = COMMANDS[record["command"]]
        if record["format"] == 1:  # Its jobs were all about the rows that every site has.
            record["job"]["population"] = SHARED
        sites, job = rebuild(kind, record["sites"]), rebuild(job_kind, record["job"])
        return RunFolder(sites, job, rebuild_result(result_kind, result, job), folder)
    except (OSError, ValueError, KeyError, TypeError):
        raise ColonnadeError(f"{folder} is not a run folder, or is damaged; make one with `run`") from None
