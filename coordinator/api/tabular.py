"""Lets a result show its lists as DataFrames, and itself in a notebook."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, is_dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from protocol.errors import ColonnadeError

if TYPE_CHECKING:
    import pandas as pd

_ROWS_ON_SCREEN = 30


class Tabular:
    TABLES: ClassVar[tuple[str, ...]] = ()
    """The fields that a notebook shows. The first is the default of `to_frame`."""

    def to_frame(self, field: str | None = None) -> "pd.DataFrame":
        """Show a field of the result as a DataFrame, with a row for each item of a list or each key of a mapping.

        Parameters
        ----------
        field : str, optional
            The field's name. By default it is the main table, such as the ranking or the coefficients.
        """
        import pandas as pd

        this: Any = self
        names = [each.name for each in fields(this)]
        if (field := field or self.TABLES[0]) not in names:
            raise ColonnadeError(f"this result has no {field!r}; it has {', '.join(names)}")
        value: Any = getattr(self, field)
        if isinstance(value, Tabular):
            return value.to_frame()
        if field == "coefficients":
            return pd.DataFrame(this.vectors())
        if isinstance(value, Mapping):
            return pd.DataFrame({field: dict(value)})
        items = value if isinstance(value, Sequence) and not isinstance(value, str) else [value]
        if value is None:
            items = []
        if field == "groups":
            pairs = [(group.feature, *copy) for group in items for copy in group.copies.items()]
            return pd.DataFrame(pairs, columns=["feature", "copy", "likeness"])
        return pd.json_normalize([asdict(each) if is_dataclass(each) else {field: each} for each in items])  # type: ignore[arg-type]

    def _repr_html_(self) -> str:
        tables = {name: self.to_frame(name) for name in self.TABLES if getattr(self, name)}
        parts = [f"<h4>{name}</h4>{table.to_html(max_rows=_ROWS_ON_SCREEN)}" for name, table in tables.items()]
        return "".join([*parts, *(f"<p>Note: {html.escape(note)}</p>" for note in getattr(self, "notes", ()))])
