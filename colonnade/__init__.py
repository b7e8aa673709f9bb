"""Feature selection and model training across data sites. No column leaves its site."""

from importlib import import_module
from typing import TYPE_CHECKING

from colonnade.prerequisites import check_prerequisites

# Names are imported on first use, so that the command line starts at once.
_MODULES = {
    "colonnade.files.catalog": ["read_catalog"],
    "colonnade.deployed.checks": ["check"],
    "colonnade.deployed.deployment": ["Deployment"],
    "colonnade.display.chart": ["draw"],
    "colonnade.deployed.identities": ["create_identity"],
    "colonnade.files.inspection": ["inspect"],
    "colonnade.files.runs": ["load"],
    "colonnade.selector": ["FeatureSelector"],
    "colonnade.deployed.serving": ["Site", "serve"],
    "colonnade.simulation": ["Simulation"],
    "colonnade.files.splitting": ["split"],
    "colonnade.truth": ["compare"],
    "coordinator.api.jobs": ["Predict", "Rank", "Run", "Select", "Train"],
    "coordinator.api.budget": ["Budget", "Variant"],
    "coordinator.selection.planning": ["select"],
    "protocol.errors": ["ColonnadeError"],
}

if TYPE_CHECKING:
    from colonnade.deployed.checks import check as check
    from colonnade.deployed.deployment import Deployment as Deployment
    from colonnade.deployed.identities import create_identity as create_identity
    from colonnade.deployed.serving import Site as Site
    from colonnade.deployed.serving import serve as serve
    from colonnade.display.chart import draw as draw
    from colonnade.files.catalog import read_catalog as read_catalog
    from colonnade.files.inspection import inspect as inspect
    from colonnade.files.runs import load as load
    from colonnade.files.splitting import split as split
    from colonnade.selector import FeatureSelector as FeatureSelector
    from colonnade.simulation import Simulation as Simulation
    from colonnade.truth import compare as compare
    from coordinator.api.budget import Budget as Budget
    from coordinator.api.budget import Variant as Variant
    from coordinator.api.jobs import Predict as Predict
    from coordinator.api.jobs import Rank as Rank
    from coordinator.api.jobs import Run as Run
    from coordinator.api.jobs import Select as Select
    from coordinator.api.jobs import Train as Train
    from coordinator.selection.planning import select as select
    from protocol.errors import ColonnadeError as ColonnadeError
else:
    # FeatureSelector needs the sklearn extra, and `import *` must work without it.
    __all__ = sorted(name for names in _MODULES.values() for name in names if name != "FeatureSelector")

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                check_prerequisites()
                return getattr(import_module(module), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "FeatureSelector"]
