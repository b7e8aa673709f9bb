"""What a site offers, and the thresholds that no request can loosen."""

import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from protocol import messages_pb2 as pb
from protocol.errors import ColonnadeError


@dataclass(frozen=True)
class Spelling:
    """Settles what a file leaves ambiguous."""

    missing: Sequence[str] = ()
    """More words that mean a missing number."""
    text: Sequence[str] = ()
    """Columns that are text, whatever they look like."""
    decimal: str | None = None
    """The decimal mark: a point or a comma."""
    day_first: bool | None = None


@dataclass(frozen=True)
class Rules:
    min_rows: int = 30
    """In each row set."""
    min_count: int = 5
    """Rows behind a category's name, and rows in which a model column differs from its commonest value."""
    rows_per_column: int = 3
    """Training rows for each model column over all sites. With fewer, a site could solve for another's."""
    share_labels: bool = True
    spelling: Spelling = Spelling()

    @classmethod
    def read(cls, path: str | os.PathLike[str] | None) -> "Rules":
        """From a TOML file, or the defaults if there is none."""
        if path is None:
            return cls()
        try:
            settings = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise ColonnadeError(f"cannot read the policy {path}: {error.strerror}") from None
        except ValueError as error:
            raise ColonnadeError(f"the policy {path} is not TOML in UTF-8: {error}") from None
        for key, value in settings.items():
            if key not in _SETTINGS:
                raise ColonnadeError(f"the policy {path} has an unknown key {key!r}; use {', '.join(_SETTINGS)}")
            wanted, fits = _SETTINGS[key]
            if not fits(value):
                raise ColonnadeError(f"in the policy {path}, {key} must be {wanted}")
        spelling = {key: settings.pop(key) for key in vars(Spelling()) if key in settings}
        return cls(**settings, spelling=Spelling(**spelling))

    def check_row_sets(self, counts: Sequence[int], holdout: float) -> None:
        for row_set, count in enumerate(counts if holdout else counts[:1]):
            if count < self.min_rows:
                raise ColonnadeError(
                    f"too few rows: --holdout {holdout:g} leaves {count} {pb.RowSet.Name(row_set).lower()} "
                    f"rows of {sum(counts)}, and the policy wants {self.min_rows} (min_rows); "
                    + ("change --holdout (0 uses every row) or add rows" if holdout else "add rows")
                )

    def column_cap(self, training_rows: int) -> int:
        return training_rows // self.rows_per_column

    def check_column_count(self, columns: int, training_rows: int) -> None:
        if columns > self.column_cap(training_rows):
            raise ColonnadeError(
                f"the job needs {columns} model columns, and the policy allows {self.column_cap(training_rows)} "
                f"for {training_rows} training rows (rows_per_column); name fewer with --features"
            )

    def varies_enough(self, values: NDArray[Any]) -> bool:
        """Whether enough rows differ from the commonest value. If not, cross products would be those rows."""
        # A value that all but a few rows share is among the first few.
        differing = (np.count_nonzero(values != value) for value in np.unique(values[: self.min_count]))
        return bool(min(differing, default=0) >= self.min_count)


@dataclass(frozen=True)
class Policy:
    """`labels` and `columns` hold names, or patterns such as `*`."""

    data: Path
    id: str
    labels: Sequence[str]
    columns: Sequence[str] = ("*",)
    rules: Rules = Rules()

    def check_label(self, label: str) -> None:
        if not _matches(label, self.labels):
            raise ColonnadeError(f"the policy does not permit {label!r} as a label; ask the site's operator")

    def check_label_sharing(self) -> None:
        if not self.rules.share_labels:
            raise ColonnadeError(
                "the policy keeps the label from sites that lack it (share_labels); give each site a copy"
            )

    def offers(self, column: str) -> bool:
        return _matches(column, self.columns)


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(name == pattern or fnmatchcase(name.casefold(), pattern.casefold()) for pattern in patterns)


_COUNT = "a whole number, 1 or more", lambda value: type(value) is int and value >= 1
_SWITCH = "true or false", lambda value: type(value) is bool
_WORDS = "a list of strings", lambda value: type(value) is list and all(type(word) is str for word in value)
_SETTINGS: dict[str, tuple[str, Any]] = {
    "min_rows": _COUNT,
    "min_count": _COUNT,
    "rows_per_column": _COUNT,
    "share_labels": _SWITCH,
    "missing": _WORDS,
    "text": _WORDS,
    "decimal": ('"." or ","', lambda value: value in (".", ",")),
    "day_first": _SWITCH,
}
