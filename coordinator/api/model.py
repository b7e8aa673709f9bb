"""A fitted model, as an analyst gets it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from coordinator.api.tabular import Tabular

ByColumn = Mapping[str, float | None] | Mapping[str, Mapping[str, float | None]]


@dataclass(frozen=True)
class Infinite:
    """A column that separates some rows of one class from all of the other, in a logistic model with no penalty."""

    column: str
    target: str | None
    """The class, if there are more than two."""
    sign: int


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
    infinite: Sequence[Infinite] = field(default_factory=list)
    """The coefficients that have no finite value. Those above stand where the fit stopped, and serve for scoring."""

    def vectors(self) -> dict[str, dict[str, Any]]:
        """The intercept and the coefficients as a person reads them: by class, and infinite where they are so."""
        vectors = _by_target(self, "coefficient")
        for each in self.infinite:
            vectors[each.target or "coefficient"][each.column] = each.sign * math.inf
        return vectors


@dataclass(frozen=True)
class StandardErrors:
    """Shaped like the model. None stands where collinear columns leave a coefficient undetermined."""

    intercept: float | Mapping[str, float | None] | None
    coefficients: ByColumn

    def vectors(self) -> dict[str, dict[str, Any]]:
        return _by_target(self, "standard error")


def _by_target(model: Any, title: str) -> dict[str, dict[str, Any]]:
    if not isinstance(model.intercept, Mapping):
        return {title: {"(intercept)": model.intercept, **model.coefficients}}
    return {name: {"(intercept)": value, **model.coefficients[name]} for name, value in model.intercept.items()}
