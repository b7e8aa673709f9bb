"""A fitted model, as an analyst gets it."""

from collections.abc import Mapping
from dataclasses import dataclass

from coordinator.tabular import Tabular

Metrics = Mapping[str, float]
ByColumn = Mapping[str, float | None] | Mapping[str, Mapping[str, float | None]]


@dataclass(frozen=True, kw_only=True)
class Model(Tabular):
    """In the columns' own units. With many classes, the intercept and the coefficients are given by class."""

    TABLES = ("coefficients",)

    name: str
    """Under which the sites have stored it, for prediction."""
    loss: str
    l1: float
    l2: float
    positive_class: str | None
    intercept: float | Mapping[str, float]
    coefficients: Mapping[str, float] | Mapping[str, Mapping[str, float]]


@dataclass(frozen=True)
class StandardErrors:
    """Shaped like the model. None stands where collinear columns leave a coefficient undetermined."""

    intercept: float | Mapping[str, float | None] | None
    coefficients: ByColumn
