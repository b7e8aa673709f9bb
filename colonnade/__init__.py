"""Feature selection and model training across data sites. No column leaves its site."""

from importlib import import_module
from typing import TYPE_CHECKING

from colonnade.prerequisites import check_prerequisites

# Names are imported on first use, so that the command line starts at once.
_HOMES = {
    "colonnade.catalog": ["read_catalog"],
    "colonnade.checks": ["check"],
    "colonnade.deployment": ["Deployment"],
    "colonnade.display.chart": ["draw"],
    "colonnade.identities": ["create_identity"],
    "colonnade.inspection": ["inspect"],
    "colonnade.runs": ["load"],
    "colonnade.selector": ["FeatureSelector"],
    "colonnade.serving": ["Site", "serve"],
    "colonnade.simulation": ["Simulation"],
    "colonnade.splitting": ["split"],
    "colonnade.truth": ["compare"],
    "coordinator.jobs": ["Predict", "Rank", "Run", "Select", "Train"],
    "coordinator.selection.budget": ["Budget", "Variant"],
    "coordinator.selection.planning": ["select"],
    "protocol.errors": ["ColonnadeError"],
}

if TYPE_CHECKING:
    from colonnade.catalog import read_catalog as read_catalog
    from colonnade.checks import check as check
    from colonnade.deployment import Deployment as Deployment
    from colonnade.display.chart import draw as draw
    from colonnade.identities import create_identity as create_identity
    from colonnade.inspection import inspect as inspect
    from colonnade.runs import load as load
    from colonnade.selector import FeatureSelector as FeatureSelector
    from colonnade.serving import Site as Site
    from colonnade.serving import serve as serve
    from colonnade.simulation import Simulation as Simulation
    from colonnade.splitting import split as split
    from colonnade.truth import compare as compare
    from coordinator.jobs import Predict as Predict
    from coordinator.jobs import Rank as Rank
    from coordinator.jobs import Run as Run
    from coordinator.jobs import Select as Select
    from coordinator.jobs import Train as Train
    from coordinator.selection.budget import Budget as Budget
    from coordinator.selection.budget import Variant as Variant
    from coordinator.selection.planning import select as select
    from protocol.errors import ColonnadeError as ColonnadeError
else:
    # FeatureSelector needs the sklearn extra, and `import *` must work without it.
    __all__ = sorted(name for names in _HOMES.values() for name in names if name != "FeatureSelector")

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                check_prerequisites()
                return getattr(import_module(home), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "FeatureSelector"]
