"""Pruning works with any model family. Here it is given one whose scores are written down in advance."""

from dataclasses import dataclass

import numpy as np

from colonnade import Run, Simulation
from coordinator.api.progress import quiet
from coordinator.discovery.pruning import Pruner
from coordinator.family import Candidates, ModelFamily, Target
from coordinator.ranking.rank import measure_relevance, rank
from coordinator.rows.alignment import align
from coordinator.sites import Sites
from optimizer.evaluation.histograms import Residuals
from tests.support.cases import mixed_table, write

USEFUL = {"a.n0", "b.n3"}


@dataclass(frozen=True)
class Fit:
    features: list
    settings: None = None
    convergence: tuple = ()


class Scripted(ModelFamily):
    """Each useful feature halves the error, and no other changes it."""

    default_settings, targets, columns_by_site = None, (Target(None, 0.0),), (0, 0)
    prepare = prepare_sets = training_details = None

    def prepare_ranking(self, ranked, keep, baseline, nonlinear):
        return Candidates(list(ranked), 0, list(baseline))

    def with_nonlinear_terms(self, features):
        return list(features)

    def fit(self, sets, start=None):
        return [Fit(list(features)) for features in sets]

    fit_quickly = fit

    def histograms(self, fits, row_set):
        errors = (0.5 ** len(USEFUL & {each.name for each in fit.features}) for fit in fits)
        return ([Residuals(np.linspace(-error, error, 400), 1.0)] for error in errors)

    def weakest_first(self, fit, features, forced):
        return sorted(features, key=lambda each: each.name in USEFUL)

    def effects(self, fit):
        return {}

    def publish(self, fit):
        return None

    def strongest_correlation(self, features):
        return 0.0


def test_pruning_needs_nothing_but_the_interface():
    table, job = mixed_table(0, label="numeric"), Run(label="y")
    files = write({"a": table[["y", "n0", "n1", "n2"]], "b": table[["n3", "n4", "n5"]]})
    with Simulation(files, engine="inline") as simulation:
        federation = align(Sites(simulation.transport, quiet), job)
        ranked = rank(federation, job, measure_relevance(federation, job, federation.features.offered))
    result, signal = Pruner(Scripted(federation, job), job, ranked).prune()
    assert signal.predictive
    assert {*result.chosen} == USEFUL
    assert [each.without.rmse / result.validation.rmse for each in result.contributions] == [2, 2]
