"""Feature selection and model training across data sites. No column leaves its site."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from colonnade.catalog import read_catalog
    from colonnade.deployment import Deployment
    from colonnade.simulation import Simulation
    from colonnade.splitting import split
    from coordinator.jobs import Predict, Rank, Run, Select, Train
    from coordinator.selection.budget import Budget, Variant
    from coordinator.selection.planning import select
    from protocol.errors import ColonnadeError

__all__ = [
    "Budget",
    "ColonnadeError",
    "Deployment",
    "Predict",
    "Rank",
    "Run",
    "Select",
    "Simulation",
    "Train",
    "Variant",
    "read_catalog",
    "select",
    "split",
]

_HOMES = {
    "Budget": "coordinator.selection.budget",
    "ColonnadeError": "protocol.errors",
    "Deployment": "colonnade.deployment",
    "Simulation": "colonnade.simulation",
    "Variant": "coordinator.selection.budget",
    "read_catalog": "colonnade.catalog",
    "select": "coordinator.selection.planning",
    "split": "colonnade.splitting",
}


def __getattr__(name: str) -> object:
    """Import on first use, so that the command line starts at once."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "coordinator.jobs")), name)
