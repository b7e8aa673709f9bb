"""Run folders: where the sites were, what was asked, and what came back."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Literal

from colonnade.folders import new_folder
from coordinator.jobs import Job, Prune
from coordinator.results import CheckResult, Ranked, Result
from protocol.errors import ColonnadeError

FORMAT = 1


@dataclass(frozen=True)
class SiteFiles:
    """The arguments of a simulation."""

    files: Sequence[str]
    id: str = "id"
    engine: Literal["ray", "inline"] = "ray"
    policy: str | None = None

    def absolute(self) -> "SiteFiles":
        policy = self.policy and str(Path(self.policy).absolute())
        return SiteFiles([str(Path(file).absolute()) for file in self.files], self.id, self.engine, policy)


@dataclass(frozen=True)
class FederationFiles:
    """The arguments of a deployment. The key is named, never copied."""

    federation: str
    key: str
    id: str | None = None

    def absolute(self) -> "FederationFiles":
        return FederationFiles(str(Path(self.federation).absolute()), str(Path(self.key).absolute()), self.id)


def to_json(result: Any) -> str:
    return json.dumps(asdict(result), indent=2)


def write(
    folder: Path, sites: SiteFiles | FederationFiles, job: Job, result: Result | CheckResult, summary: str
) -> None:
    record = {"format": FORMAT, "command": type(job).__name__.lower(), "sites": asdict(sites.absolute())}
    with new_folder(folder) as draft:
        (draft / "run.json").write_text(json.dumps(record | {"job": asdict(job)}, indent=2) + "\n")
        (draft / "result.json").write_text(to_json(result) + "\n")
        (draft / "summary.txt").write_text(summary, encoding="utf-8")


def read_for_pruning(folder: Path, **changes: Any) -> tuple[SiteFiles | FederationFiles, Prune]:
    """The job that prunes a stored ranking on the same rows, with the stored settings except for `changes`."""
    try:
        record, result = (json.loads((folder / name).read_bytes()) for name in ("run.json", "result.json"))
        if record["format"] > FORMAT:
            raise ColonnadeError(f"{folder} was written by a newer Colonnade; upgrade to open it")
        if "ranking" not in result:
            raise ColonnadeError(f"{folder} holds no ranking; prune a folder from `rank --out` or `run`")
        settings = {field.name: record["job"][field.name] for field in fields(Prune) if field.name in record["job"]}
        settings["ranking"] = [Ranked(**entry) for entry in result["ranking"]]
        kind = FederationFiles if "federation" in record["sites"] else SiteFiles
        return kind(**record["sites"]), Prune(**settings | changes)
    except (OSError, ValueError, KeyError, TypeError):
        raise ColonnadeError(f"{folder} is not a run folder, or is damaged; make one with `rank --out`") from None
