"""A site's part of a fitted model, as it stores it for prediction: its own encodings and coefficients."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from protocol import columns
from protocol import messages_pb2 as pb
from protocol.arrays import unpack
from protocol.errors import ColonnadeError
from protocol.host import storage
from site_agent.governance.policy import Rules
from site_agent.linear.design import Design
from site_agent.linear.encoding import Encoding
from site_agent.reading.cells import Text, format_of
from site_agent.rows.cohort import Cohort
from site_agent.rows.variants import Rounding, rounding_of

_NAME = re.compile("[0-9a-f]{12}")


@dataclass(frozen=True)
class StoredFeature:
    column: str
    encoding: Encoding
    rounding: Rounding | None = None
    dated: bool = False
    decimal: str | None = None
    day_first: bool | None = None
    """With the decimal mark, it settles what a few new cells leave open."""
    absence: bool = False
    """It is no column of the table, but marks the rows that the site does not know."""


@dataclass(frozen=True)
class StoredModel:
    """See Store and Part in messages.proto."""

    family: Literal["linear"]
    name: str
    sites: list[str]
    population: str | None
    """The site whose rows it scores. None stands for the rows that all its sites share."""
    label: str
    classes: list[str]
    loss: str
    exponent: int
    features: list[StoredFeature]
    intercepts: list[float]
    coefficients: list[list[float]]
    """By target, for the standardised model columns."""

    @staticmethod
    def upgrade(plain: dict[str, Any]) -> None:
        """From format 1, which did not record whether a category was really called "other"."""
        plain.update(family="linear", population=None, loss="logistic" if plain.pop("logistic") else "squared")
        for feature in plain["features"]:
            feature["absence"], encoding = False, feature["encoding"]
            encoding["bounds"] = None, None
            if encoding["categories"]:
                encoding["categories"]["has_other"] = True

    @classmethod
    def of(cls, request: pb.Store, design: Design, cohort: Cohort, rules: Rules) -> "StoredModel":
        features = [_feature(number, design, cohort, rules) for number in request.columns]
        width = sum(len(feature.encoding.terms) for feature in features)
        coefficients = [unpack(target.coefficients, np.float64, width).tolist() for target in request.targets]
        intercepts = [target.intercept for target in request.targets]
        if len(intercepts) != design.layout.targets or not np.isfinite(np.append(coefficients, intercepts)).all():
            raise ColonnadeError("a model to store does not match the job's targets")
        about = request.name, list(request.sites), request.population or None, cohort.label, list(request.classes)
        return cls("linear", *about, design.loss.name, request.exponent, features, intercepts, coefficients)


@dataclass(frozen=True)
class ModelStore:
    folder: Path | None

    def put(self, model: StoredModel) -> None:
        """An equal model's file stays as it is, since approvals name the file's digest."""
        file = self._file(model.name)
        if file and not (file.exists() and storage.decode(file.read_bytes(), StoredModel, file) == model):
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            storage.save(file, model)

    def get(self, name: str) -> StoredModel:
        if not (file := self._file(name)) or not file.exists():
            raise ColonnadeError(f"it has not stored a model {name}; train one on these sites")
        if (model := storage.decode(file.read_bytes(), StoredModel, file)) is None:
            raise ColonnadeError(f"its copy of model {name} is damaged; restore that file, or train again")
        return model

    def digest(self, name: str) -> str:
        file = self._file(name)
        assert file
        return hashlib.sha256(file.read_bytes()).hexdigest()

    def _file(self, name: str) -> Path | None:
        if not _NAME.fullmatch(name):
            raise ColonnadeError("a model's name is 12 hexadecimal digits, as a result gives it")
        return self.folder and self.folder / f"{name}.json"


def _feature(number: int, design: Design, cohort: Cohort, rules: Rules) -> StoredFeature:
    encoding, rows, rounding = design.encodings[number], cohort.rows.offer, None
    if number == rows.absence:
        return StoredFeature(columns.ABSENCE, encoding, absence=True)
    name = rows.names[columns.parts_of(number)[0]]
    if (bits := columns.bits_of(number)) and not isinstance(whole := rows.table.read([name])[0], Text):
        rounding, _ = rounding_of(whole, rows.training, bits, rules.min_count)
    if encoding.categories:
        return StoredFeature(name, encoding)
    return StoredFeature(name, encoding, rounding, *format_of(rows.table.load([name])[0], rows.table.parsing))
