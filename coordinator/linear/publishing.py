"""Turns a fit into a model: in the columns' own units for the analyst, and stored at the sites for prediction."""

import hashlib
import math
from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from coordinator.api.jobs import SHARED
from coordinator.api.model import Infinite, Model, StandardErrors
from coordinator.linear.design import Design
from coordinator.linear.passes import Predictor
from coordinator.linear.rounds import LinearFit
from coordinator.rows.features import columns_of
from coordinator.rows.federation import Federation
from optimizer.arrays import Floats, Indices
from optimizer.linear import inference
from optimizer.linear.penalty import Penalty
from protocol import messages_pb2 as pb
from protocol.crypto.keys import join
from protocol.errors import ColonnadeError

_NEGLIGIBLE = 0.02  # Of the largest entry of a direction, which is known to about a thousandth.


def publish(federation: Federation, design: Design, fitted: LinearFit) -> Model:
    intercept, coefficients = in_own_units(design, fitted)
    if infinite := _infinite(design, fitted, federation.labelled):
        names = ", ".join(dict.fromkeys(each.column for each in infinite))
        federation.note(
            f"No finite coefficient fits best for {names}. These columns mark off training rows that are all of one "
            f"class (quasi-complete separation). A penalty such as --l2 {1 / design.layout.rows:.2g} gives finite ones."
        )
    return Model(
        name=_store(federation, design, fitted.predictors),
        loss=design.loss.name,
        l1=fitted.penalty.l1,
        l2=fitted.penalty.l2,
        positive_class=(design.targets[0].level or None) if len(design.targets) == 1 else None,
        intercept=intercept,
        coefficients=coefficients,
        infinite=infinite,
    )


def _infinite(design: Design, fitted: LinearFit, labelled: Container[int]) -> list[Infinite]:
    """The sites know exactly which single columns separate. The fit shows where a sum of several does."""
    if not design.loss.classifies or fitted.penalty != Penalty():
        return []
    columns, found = fitted.predictors[0].columns, list[Infinite]()
    names, (means, scales) = _names(design, columns), _moments(design, columns)
    owners = [design.features[column] for column in columns.tolist()]
    for target, described in enumerate(design.targets):
        above = (design.separations.get((target, column)) for column in columns.tolist())
        signs = {k: 1 if each else -1 for k, each in enumerate(above) if each is not None}
        named = {names[k]: sign for k, sign in signs.items()}
        if (way := fitted.endless.get(target)) is not None:
            moving = abs(way[1:]) > _NEGLIGIBLE * abs(way[1:]).max()
            together = [k for k in np.flatnonzero(moving).tolist() if owners[k] not in [owners[j] for j in signs]]
            # A site with the label would have reported a single column.
            if len(together) > 1 or (together and owners[together[0]].site not in labelled):
                named |= {names[k]: int(np.sign(way[1 + k])) for k in together}
            if (
                named
                and abs(shift := way[0] - (way[1:] * moving) @ (means / scales)) > 1
                and len(named) == moving.sum()
            ):
                named["(intercept)"] = int(np.sign(shift))
        found += [Infinite(name, described.level if len(design.targets) > 1 else None, s) for name, s in named.items()]
    return found


def in_own_units(design: Design, fitted: LinearFit) -> tuple[Any, Any]:
    """The intercept and the coefficients."""
    names = _names(design, fitted.predictors[0].columns)
    intercepts, coefficients = zip(*(_own_units(design, each, names) for each in fitted.predictors), strict=True)
    return _by_class(design, intercepts), _by_class(design, coefficients)


def standard_errors(design: Design, fitted: LinearFit) -> StandardErrors:
    columns = fitted.predictors[0].columns
    names, gram = _names(design, columns), design.gram[np.ix_(columns, columns)]
    means, scales = _moments(design, columns)
    intercepts, coefficients = [], []
    for predictor in fitted.predictors:
        products = design.with_targets[columns, predictor.target], float(design.squares[predictor.target])
        errors = inference.standard_errors(gram, *products, predictor.coefficients, means / scales, design.layout.rows)
        with np.errstate(over="ignore"):
            errors *= design.targets[predictor.target].scale / np.append(1, scales)
        first, *rest = (error if math.isfinite(error) else None for error in errors.tolist())
        intercepts.append(first)
        coefficients.append(dict(zip(names, rest, strict=True)))
    return StandardErrors(_by_class(design, intercepts), _by_class(design, coefficients))


def effects(design: Design, fitted: LinearFit) -> dict[str, float]:
    """The standard deviation of each feature's part of the score, for the target where it is highest."""
    columns = fitted.predictors[0].columns
    owners = np.array([design.features[column].name for column in columns])
    coefficients, spreads = np.stack([each.coefficients for each in fitted.predictors]), {}
    for name in dict.fromkeys([*(feature.name for feature in fitted.features), *owners.tolist()]):
        own = owners == name
        variances = (coefficients[:, own] @ design.gram[np.ix_(columns[own], columns[own])] * coefficients[:, own]).sum(
            1
        )
        spreads[name] = float(f"{max(variances.max(), 0) ** 0.5:.2g}")
    return spreads


def _by_class(design: Design, values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else dict(zip((each.level for each in design.targets), values, strict=True))


def _names(design: Design, columns: Indices) -> list[str]:
    names: dict[str, None] = {}
    for position in columns.tolist():
        column, name = design.columns[position], design.features[position].name
        if column.HasField("level"):
            name += f"={column.level}"
        elif column.knots:
            low, high = (repr(knot).removesuffix(".0") for knot in (-math.inf, *column.knots)[-2:])
            name += f"[{low},{high}]"
        if name in names:
            raise ColonnadeError(f"{name} names both a column and a category or a spline term; rename the column")
        names[name] = None
    return list(names)


def _moments(design: Design, columns: Indices) -> tuple[Floats, Floats]:
    described = [design.columns[position] for position in columns.tolist()]
    return np.array([each.mean for each in described]), np.array([each.scale for each in described])


def _units(design: Design, target: int) -> tuple[float, float]:
    """The offset and the unit of a score."""
    return design.loss.units(design.targets[target].mean, design.targets[target].scale)


def _own_units(design: Design, predictor: Predictor, names: Sequence[str]) -> tuple[float, dict[str, float]]:
    (offset, unit), (means, scales) = _units(design, predictor.target), _moments(design, predictor.columns)
    with np.errstate(over="ignore", invalid="ignore"):
        coefficients = predictor.coefficients * (unit / scales) + 0.0
        intercept = offset + unit * float(predictor.intercept - predictor.coefficients @ (means / scales))
    if not np.isfinite([intercept, *coefficients]).all():
        worst = names[int(np.nan_to_num(abs(coefficients), nan=np.inf).argmax())]
        raise ColonnadeError(f"the coefficient of {worst} is too large to write down; rescale the column")
    return intercept, dict(zip(names, coefficients.tolist(), strict=True))


def _store(federation: Federation, design: Design, predictors: Sequence[Predictor]) -> str:
    """Store the features with a nonzero coefficient, so that a site that adds nothing is not needed to predict."""
    sites, columns = federation.sites, predictors[0].columns
    nonzero = columns[np.any([each.coefficients != 0 for each in predictors], axis=0)]
    features = list(dict.fromkeys(design.features[column] for column in nonzero.tolist()))
    whose = None if federation.alignment.population == SHARED else federation.population
    parties = sorted({feature.site for feature in features} | ({whose} if whose is not None else set())) or [0]
    exponent = math.frexp(_units(design, 0)[1])[1]
    requests = []
    for site in range(len(sites)):
        own = [feature for feature in features if feature.site == site]
        request = pb.Store(columns=columns_of(own), exponent=exponent, sites=[sites.names[each] for each in parties])
        request.MergeFrom(pb.Store(population=None if whose is None else sites.names[whose], classes=design.classes))
        for predictor in predictors:
            offset, unit = (math.ldexp(each, -exponent) for each in _units(design, predictor.target))
            coefficients = unit * predictor.coefficients[np.isin(columns, design.columns_of(own))]
            intercept = offset + unit * predictor.intercept if site == parties[0] else 0.0
            request.targets.add(coefficients=coefficients.tobytes(), intercept=intercept)
        requests.append(request)
    # The name is a digest of the content, so that results repeat and a job that starts again stores nothing new.
    content = (*requests, *(design.columns[column] for column in columns.tolist()), *design.targets)
    digest = hashlib.sha256(join(*(f.name for f in features), *(each.SerializeToString() for each in content)))
    for request in requests:
        request.name = digest.hexdigest()[:12]
    sites.ask_each([pb.Request(store=request) for request in requests])
    return requests[0].name
