"""Turns the label into the vectors that models are fitted to."""

from dataclasses import dataclass

import numpy as np

from optimizer.arrays import Floats, Indices
from optimizer.linear.scaling import Scaling
from optimizer.winsorising import UNCHANGED, Ranks, bounds_of
from protocol.errors import ColonnadeError
from site_agent.governance.policy import Rules
from site_agent.linear.encoding import Term
from site_agent.rows.cohort import Cohort


@dataclass(frozen=True)
class Targets:
    """The label itself if it is modelled as a number, or else an indicator for each class."""

    terms: list[Term]
    values: Floats
    """Standardised, with one target in each row."""
    label: Floats
    """Each row's label as it is modelled, which may be winsorised or merged into another class."""
    rare_classes: int
    """How many classes have too few rows for a target."""

    @classmethod
    def of(cls, cohort: Cohort, order: Indices, by_class: bool, min_count: int, ranks: Ranks = UNCHANGED) -> "Targets":
        """`order` lists the rows, training rows first. Only those are changed, so scores use the true label."""
        assert cohort.labels
        label, training_rows = cohort.labels.values[order], cohort.rows.sets.counts[0]
        training = label[:training_rows]
        if by_class and not cohort.classes:
            raise ColonnadeError(f"the label {cohort.label!r} has no classes; use --loss squared, or set --task")
        by_class = by_class or bool(cohort.labels.names)
        if ranks != UNCHANGED and not by_class:
            training[:] = np.clip(training, *bounds_of(training, ranks))
        classes, counts = np.unique(training, return_counts=True)
        rare = counts < min_count
        if not Rules(min_count=min_count).varies_enough(training) or (by_class and np.count_nonzero(~rare) < 2):
            raise ColonnadeError(
                f"the label {cohort.label!r} needs two values with {min_count} training rows each, "
                "or a model would show the few rows (min_count); add rows, or merge rare classes"
            )
        vectors: dict[str | None, Floats] = {None: label}
        if by_class:
            if counts[rare].sum() < min_count:
                # Otherwise these few rows would be what is left when the other classes' products are added up.
                training[np.isin(training, classes[rare])] = classes[counts.argmax()]
            modelled = classes[-1:] if len(classes) == 2 else classes[~rare]
            vectors = {cohort.labels.class_name(value): (label == value) * 1.0 for value in modelled}
        terms = [Term(Scaling.fit(values[:training_rows]), name) for name, values in vectors.items()]
        standardised = [term.scaling.apply(values) for term, values in zip(terms, vectors.values(), strict=True)]
        return cls(terms, np.stack(standardised), label, int(rare.sum()) if by_class else 0)

    def unscaled(self, target: int) -> Floats:
        """In its own units."""
        return self.label if self.is_number else (self.values[target] > 0) * 1.0

    @property
    def is_number(self) -> bool:
        return self.terms[0].level is None
