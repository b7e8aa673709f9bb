"""The state of a job once its rows are aligned, which ranking, training and selection all start from."""

from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from coordinator.api.results import Alignment, Result
from coordinator.rows.features import Feature, Features, by_site
from coordinator.sites import Sites
from optimizer.evaluation.clustering import Clustering
from protocol.host.cores import slices

_CELLS_PER_REQUEST = 1 << 26
_ALIKE = 1.5  # A design effect that is worth a note.


@dataclass(frozen=True)
class Federation:
    """Sites with a session key and aligned rows, ready for the later phases."""

    sites: Sites
    features: Features
    alignment: Alignment
    classes: bool
    editions: bytes
    """Changes if any site's file or policy does."""
    population: int
    """The site that supplies the label."""
    labelled: Collection[int]
    """The sites that hold the label for every row, and so compute their own statistics with it."""
    presence: NDArray[np.bool_]
    """By site and then by place, whether it knows each training row."""
    label_caps: Mapping[int, int]
    """For each site that lacks the label, the most model columns whose gradients it may see."""
    group: str | None = None
    """The column whose rows are held out together: the job's, or a part of the key."""
    split_owner: int | None = None
    """The site whose column decides the holdout."""
    split: Container[str] = ()
    """The names, in lower case, of the column that decides the holdout."""
    clustering: Clustering = field(default_factory=Clustering)
    notes: list[str] = field(default_factory=list)
    """What the analyst should know besides the result. Each phase may add to it."""
    modelled: dict[Feature, int] = field(default_factory=dict)
    """The model columns so far, which count against the sites' cap."""

    @cached_property
    def known(self) -> list[int]:
        """The number of training rows that each site knows."""
        return np.count_nonzero(self.presence, axis=1).tolist()

    @property
    def summary(self) -> Result:
        """The fields that every result has."""
        return Result(rows=self.alignment.training, alignment=self.alignment, notes=self.notes)

    def portions(self, features: Iterable[Feature], step: str) -> Iterator[list[list[Feature]]]:
        """Yield each site's features in batches of about a second's work, and show progress under `step`."""
        groups, most_rows = by_site(features, len(self.sites)), max(site.rows for site in self.alignment.sites)
        for part in slices(max(map(len, groups)), _CELLS_PER_REQUEST // most_rows):
            self.sites.progress(step, sum(len(group[: part.start]) for group in groups), sum(map(len, groups)))
            yield [group[part] for group in groups]

    def named(self, patterns: Iterable[str]) -> list[Feature]:
        return self.features.matching(name for name in patterns if name.strip().casefold() not in self.split)

    def note(self, *notes: str) -> None:
        """Add notes to the result. One that is already there is not repeated."""
        self.notes.extend([note for note in dict.fromkeys(notes) if note not in self.notes])

    def note_clustering(self, groups: str, label: str) -> None:
        """Point out a large design effect of the column named `groups`."""
        if self.clustering.effect >= _ALIKE:
            self.note(
                f"Rows with the same {groups} are alike in {label}, so {self.clustering.effect:,g} rows may be worth "
                "no more than one. The scores' intervals allow for that."
            )

    def note_mostly_numbers(self, features: Iterable[Feature], columns: Container[int]) -> None:
        """Point out the features of one site that it reported as text with many numbers in it."""
        remedy = "If its words mean a missing number, list them under missing = [...] in the policy."
        notes = [f"{f.name} is read as text, though mostly numbers. {remedy}" for f in features if f.column in columns]
        self.note(*notes)
