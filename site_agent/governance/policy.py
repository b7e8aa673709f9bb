"""What a site offers, and the thresholds that no request can loosen."""

import os
from bisect import bisect
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from protocol import messages_pb2 as pb
from protocol.errors import ColonnadeError
from protocol.host import settings, storage
from protocol.host.settings import COUNT, SWITCH, TEXT, WORDS
from protocol.patterns import matching
from site_agent.reading.options import PARSE_KEYS, ParseOptions

if TYPE_CHECKING:
    import pyarrow as pa

Settings = str | os.PathLike[str] | Mapping[str, Any]
"""A TOML file, or its keys."""


@dataclass(frozen=True)
class Rules:
    min_rows: int = 30
    """In each row set."""
    min_count: int = 5
    """Rows behind a category's name, and rows in which a model column differs from its commonest value."""
    rows_per_column: int = 3
    """Training rows for each model column over all sites. With fewer, a site could solve for another's."""
    share_labels: bool = True
    approve_refreshes: bool = False
    """Whether a deployed site takes new rows or values without approval, if they differ in at least `min_rows` rows."""
    workers: int | None = None
    """Ray actors to spread the ranking over."""
    parsing: ParseOptions = field(default_factory=ParseOptions)

    @classmethod
    def read(cls, policy: Settings | None, site: str = "", sites: Collection[str] | None = None) -> "Rules":
        """A simulation's, from a TOML file or its keys. Those under sites.NAME are for that site alone.

        Given all the `sites`, a section for any other is refused, since its thresholds would protect nobody.
        """
        title = "the policy" if policy is None or isinstance(policy, Mapping) else f"the policy {policy}"
        given = (
            dict(policy or {})
            if policy is None or isinstance(policy, Mapping)
            else settings.read_toml(Path(policy), title)
        )
        settings.check(given, title, _RULES | {"sites": settings.SECTION})
        own = given.pop("sites", {})
        settings.check(own, title, dict.fromkeys(own, settings.SECTION))
        for section in own.values():
            settings.check(section, title, _RULES)
        if sites is not None and (strangers := [name for name in own if not _meant(name, sites)]):
            raise ColonnadeError(
                f"{title} has a section [sites.{strangers[0]}], and the sites are {', '.join(sites)}; "
                "correct its name, or remove it"
            )
        for name in sorted(own, key=lambda name: name == site):
            given |= own[name] if site in _meant(name, sites or [site]) else {}
        return cls.of(given)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Rules":
        parsing = {key: value for key, value in given.items() if key in vars(ParseOptions())}
        return cls(**{key: given[key] for key in given.keys() - parsing.keys()}, parsing=ParseOptions(**parsing))

    def check_row_sets(self, counts: Sequence[int], holdout: float, rule: str) -> None:
        """The count of a refused set stays home: asked about many holdouts, it would give away IDs' hashes."""
        for row_set, count in enumerate(counts if holdout else counts[:1]):
            if count < self.min_rows:
                raise ColonnadeError(
                    f"too few rows: the policy wants {self.min_rows} {pb.RowSet.Name(row_set).lower()} rows "
                    f"(min_rows), and {rule} leaves fewer of the {sum(counts)} shared ones; "
                    + ("move --cutoff, or " if "--cutoff" in rule else "change --holdout, or " * bool(holdout))
                    + "add rows"
                    + " (--holdout 0 uses every row)" * (rule == f"--holdout {holdout:g}" and bool(holdout))
                )

    def column_cap(self, training_rows: int) -> int:
        return training_rows // self.rows_per_column

    def excess(self, widths: Sequence[tuple[str, int]], training_rows: int) -> str | None:
        """If these features have too many model columns between them, the start of a sentence that says so."""
        cap, totals = self.column_cap(training_rows), list(accumulate(width for _, width in widths))
        if not totals or totals[-1] <= cap:
            return None
        return (
            f"{totals[-1]} model columns, and the policy allows {cap} for {training_rows} training rows "
            f"(rows_per_column), so there is no room for {widths[bisect(totals, cap)][0]!r}"
        )

    def is_refresh(self, rows: int, training_rows: int) -> bool:
        """Whether data that differs from an earlier version in so many rows needs no approval."""
        return self.approve_refreshes and rows >= self.min_rows and not 0 < training_rows < self.min_count

    def varies_enough(self, values: NDArray[Any]) -> bool:
        """Whether enough rows differ from the commonest value. If not, cross products would be those rows."""
        # A value that all but a few rows share is among the first few.
        if len(np.unique(values[: 2 * self.min_count])) == 2 * self.min_count:
            return True
        differing = (np.count_nonzero(values != value) for value in np.unique(values[: self.min_count]))
        return bool(min(differing, default=0) >= self.min_count)

    def may_be_piece(self, ordered: NDArray[Any]) -> bool:
        """Of a spline. Some sum of its columns is a slope on this piece alone, and must not single out a few rows."""
        return len(ordered) >= self.min_count and (ordered[0] == ordered[-1] or self.varies_enough(ordered))


@dataclass(frozen=True)
class Policy:
    """`labels`, `columns` and `splits` hold names, or patterns such as `*`."""

    data: "Path | pa.Table"
    id: str
    """A column, or several with commas between them."""
    labels: Sequence[str]
    columns: Sequence[str] = ("*",)
    rules: Rules = Rules()
    state: Path | None = None
    """A deployed site's folder for its ledger and its audit log. A simulated site keeps neither."""
    splits: Sequence[str] = ()
    """Columns of groups or dates that may decide the row sets. The other sites then learn each row's set."""
    new_rows: Path | None = None
    """The table that stored models score, if it is not `data`."""
    models: Path | None = None
    """The folder for stored models. Without one, none is kept."""
    scratch: Path | None = None
    """The folder for bins, which later jobs reuse, and for large matrices. Without one they are temporary files."""
    cluster: str | None = None
    """The address of a deployed site's own Ray cluster, for its workers. Without one it starts a private Ray."""
    loaded: dict[str, Any] | None = field(default=None, compare=False)
    """Where a simulated site keeps its table and its bins from one job to the next. A deployed one does not."""

    @classmethod
    def read(cls, file: str | os.PathLike[str]) -> "Policy":
        """A deployed site's. It offers only what it names, and keeps its labels unless it says otherwise."""
        # However the folder is spelled, a site that starts again must come to the same edition.
        path, title = Path(file).parent.resolve() / Path(file).name, f"the policy {file}"
        given = settings.read_toml(path, title)
        settings.check(given, title, _OFFER | _RULES, required=["data", "id", "labels", "columns"])
        if not given["labels"]:
            raise ColonnadeError(
                f"{title} permits no label, so no job could run; name one, even if other sites hold it"
            )
        rules = Rules.of({"share_labels": False} | {key: given[key] for key in given.keys() & _RULES.keys()})
        data, state = (path.parent / name for name in (given["data"], given.get("state", f"{path.stem}.state")))
        new_rows = path.parent / given["new_rows"] if "new_rows" in given else None
        offer = id_of(given["id"]), given["labels"], given["columns"]
        return cls(
            data,
            *offer,
            rules,
            state,
            given.get("splits", ()),
            new_rows,
            state / "models",
            state / "scratch",
            given.get("cluster"),
        )

    @property
    def edition(self) -> str:
        """Changes with the policy, and with its file."""
        stamp = storage.stamp(self.data) if isinstance(self.data, Path) else ""
        return repr(replace(self, data=Path(), loaded=None)) + stamp

    def check_id(self, column: str) -> None:
        if column.strip().casefold() != self.id.strip().casefold():
            raise ColonnadeError(f"the policy does not permit {column!r} as the ID column (id); leave out --id")

    def check_label(self, label: str, columns: Sequence[str] = ()) -> None:
        """Whether the site has such a column or not, so that a refusal does not tell."""
        if label not in matching(self.labels, [label, *columns]):
            raise ColonnadeError(
                f"the policy does not permit {label!r} as a label (labels); check --label, or ask the site's operator"
            )

    def check_label_sharing(self) -> None:
        if not self.rules.share_labels:
            raise ColonnadeError("the policy keeps the label from sites that lack it (share_labels)")

    def offered(self, columns: Sequence[str]) -> list[str]:
        return matching(self.columns, columns)


def _meant(section: str, sites: Collection[str]) -> list[str]:
    """The site of that name or, failing that, in another letter case."""
    return [section] if section in sites else [site for site in sites if site.casefold() == section.casefold()]


def id_of(columns: str | int | Sequence[str | int]) -> str:
    return str(columns) if isinstance(columns, str | int) else ",".join(map(str, columns))


_ID: settings.Kind = "a name or a list of names", lambda value: TEXT[1](value) or (WORDS[1](value) and bool(value))
_OFFER = {
    "data": TEXT,
    "id": _ID,
    "labels": WORDS,
    "columns": WORDS,
    "splits": WORDS,
    "new_rows": TEXT,
    "state": TEXT,
    "cluster": TEXT,
}
_RULES: dict[str, settings.Kind] = {
    "min_rows": COUNT,
    "min_count": COUNT,
    "rows_per_column": COUNT,
    "share_labels": SWITCH,
    "approve_refreshes": SWITCH,
    "workers": ("a whole number from 1 to 1024", lambda value: COUNT[1](value) and value <= 1024),
    **PARSE_KEYS,
}
