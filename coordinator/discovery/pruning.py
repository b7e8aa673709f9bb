"""Finds the smallest adequate model on the top of a ranking, and sets it beside the baseline's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product

import numpy as np

from coordinator.api.jobs import Run
from coordinator.api.results import (
    Baseline,
    Contribution,
    CurvePoint,
    Diagnostics,
    EliminationPoint,
    RankResult,
    RunResult,
)
from coordinator.discovery.candidates import choose_candidates
from coordinator.linear import design
from coordinator.linear.fitting import Fitter, wants_logistic
from coordinator.linear.publishing import effects, publish
from coordinator.linear.rounds import Fitted
from coordinator.rows.alignment import Federation
from coordinator.rows.features import Feature
from optimizer.evaluation import pruning
from optimizer.evaluation.metrics import Histogram, Metrics, Scores
from optimizer.linear.penalty import Penalty
from protocol import messages_pb2 as pb

# Logs of likelihood ratios on the validation rows.
_FOR_SPLINES, _FOR_ANY_SIGNAL = 2.0, 5.0
_FEW_GROUPS = 100


@dataclass(frozen=True)
class _Trial:
    fitted: Fitted
    validation: Metrics


@dataclass(frozen=True)
class _Choice:
    head: list[Feature]
    """The top of the ranking."""
    restored: list[Feature]
    """The features of the baseline that join it."""
    bent: bool
    predictive: bool


class Pruner:
    """Every choice is made on the validation rows. The test rows are scored once, at the end."""

    def __init__(self, federation: Federation, job: Run, ranked: RankResult) -> None:
        self._federation, self._ranked, offer = federation, ranked, federation.features
        self._corrected = job.corrected
        self._training_rows = federation.clustering.evidence_of(federation.alignment.training)
        self._validation_rows = federation.clustering.evidence_of(federation.alignment.validation)
        self._barred = {*ranked.drop, *(flag.feature for flag in ranked.flagged if flag.left_out)}
        self._today = federation.named(job.baseline)
        features = [offer.get(entry.feature) for entry in ranked.ranking]
        candidates = choose_candidates(federation, features, federation.named(job.keep), self._today, job.splines)
        self._design = design.build(
            federation,
            candidates.survey,
            candidates.features,
            wants_logistic(federation, job),
            preferred=[*candidates.ranked[: candidates.forced], *candidates.baseline],
        )
        self._candidates = candidates.within(self._design)
        self._fitter = Fitter(federation, self._design, job)
        self._trials: dict[tuple[frozenset[Feature], Penalty], _Trial] = {}

    def prune(self) -> RunResult:
        federation, candidates = self._federation, self._candidates
        sets = [candidates.ranked[:size] for size in pruning.sizes(len(candidates.ranked), max(candidates.forced, 1))]
        self._try(
            [each for features in ([], candidates.baseline, *sets) for each in (features, candidates.bent(features))]
        )
        curve = [self._try([features, candidates.bent(features)]) for features in sets]
        shown = self._training_rows_show_a_signal()
        choice = self._choose(sets, list(chain(*curve)), shown)
        if not choice.predictive and federation.clustering.wholly and self._training_rows < _FEW_GROUPS:
            federation.note(
                f"The label follows the groups, so the training rows count as about {self._training_rows:,.0f}. "
                "So few can hide a weak or noisy feature: add groups, or try one with --keep."
            )
        top, thinning = self._thin(choice)
        chosen = self._settle(top, needs_splines=choice.bent)
        finalists = [chosen, *([self._settle(candidates.baseline)] if self._today else [])]
        contributions = self._contributions(chosen.fitted, top)

        histograms = list(self._fitter.histograms([each.fitted for each in finalists], pb.TEST))
        tests = [self._fitter.reported(self._fitter.metrics_of(each, pb.TEST)) for each in histograms]
        return RunResult(
            informative=choice.predictive or shown,
            predictive=choice.predictive,
            curve=[
                CurvePoint(
                    len(features), features[-1].name, line.validation, None if other is line else other.validation
                )
                for features, (line, other) in zip(sets, curve, strict=True)
            ],
            top=len(choice.head),
            restored=_names(choice.restored),
            thinning=thinning,
            chosen=_names(top),
            splines=_names([feature for feature in chosen.fitted.features if feature.form]),
            validation=self._fitter.reported(chosen.validation),
            test=tests[0],
            model=publish(federation, self._design, chosen.fitted),
            effects=effects(self._design, chosen.fitted),
            baseline=self._baseline(finalists[1], tests[1], top) if self._today else None,
            contributions=contributions,
            diagnostics=[*map(_diagnose, self._design.targets, histograms[0])],
            convergence=[float(f"{each:.3g}") for each in chosen.fitted.convergence],
            **vars(self._ranked),
        )

    def _try(
        self, sets: Sequence[Sequence[Feature]], penalty: Penalty | None = None, parent: Fitted | None = None
    ) -> list[_Trial]:
        """Roughly fit and validate in the same rounds all those that have not been."""
        keys = [(frozenset(features), penalty or self._fitter.penalty) for features in sets]
        if new := {
            key: (features, key[1]) for key, features in zip(keys, sets, strict=True) if key not in self._trials
        }:
            models = self._fitter.fit(list(new.values()), rough=True, parent=parent)
            self._trials.update(zip(new, map(_Trial, models, self._fitter.score(models, pb.VALIDATION)), strict=True))
        return [self._trials[key] for key in keys]

    def _evidence(self, trial: _Trial, rival: _Trial) -> float:
        return pruning.evidence(trial.validation, rival.validation, self._validation_rows)

    def _training_rows_show_a_signal(self) -> bool:
        """In a correlation or, where no line can use it, in the ranking."""
        columns, ranking = self._design, self._ranked.ranking
        strongest = float(
            abs(columns.with_targets[columns.columns_of(self._candidates.bent(self._candidates.ranked))]).max()
        )
        tries = max(len(self._federation.features.offered), len(columns.columns)) * len(columns.targets)
        bits, rows = max(max(each.relevance, each.relevance - each.redundancy) for each in ranking), self._training_rows
        linear = pruning.beyond_chance(strongest, rows, tries, self._federation.clustering.level)
        return linear or pruning.overwhelming(bits, rows, self._corrected)

    def _choose(self, sets: Sequence[list[Feature]], trials: Sequence[_Trial], shown: bool) -> _Choice:
        """`trials` holds each set as it is, and then with splines."""
        predictive = self._predictive(trials, shown)
        best = list(product(sets, (False, True)))[pruning.smallest_adequate([trial.validation for trial in trials])]
        head, bent = best if predictive else (self._candidates.ranked[: self._candidates.forced], False)
        if restored := self._restored(head, bent, shown):
            return _Choice(head, restored, self._needs_splines([*head, *restored]), predictive=True)
        return _Choice(head, [], bent, predictive)

    def _predictive(self, trials: Sequence[_Trial], shown: bool) -> bool:
        """A few validation rows can prove little, so clear training rows need only their assent."""
        [constant], columns, rows = self._try([[]]), self._design, self._validation_rows
        evidence = max(self._evidence(trial, constant) for trial in trials)
        if evidence > (0 if shown else _FOR_ANY_SIGNAL):
            return True
        # An outlier can flatten a model's probabilities, and leave their order intact.
        auc = max(trial.validation.get("auc", 0) for trial in trials)
        return columns.logistic and pruning.auc_beyond_chance(auc, [each.mean for each in columns.targets], rows)

    def _restored(self, head: list[Feature], bent: bool, shown: bool) -> list[Feature]:
        """The rest of the baseline, if the top falls short without it: a ranking misses what works only together."""
        rest = [each for each in self._candidates.baseline if each not in head and each.name not in self._barred]
        if not rest:
            return []
        whole = [*head, *rest]
        alone, *joined = self._try([self._candidates.bent(head) if bent else head, whole, self._candidates.bent(whole)])
        falls_short = pruning.smallest_adequate([trial.validation for trial in (alone, *joined)]) > 0
        return rest if falls_short and self._predictive(joined, shown) else []

    def _needs_splines(self, features: list[Feature]) -> bool:
        trials = self._try([features, self._candidates.bent(features)])
        return pruning.smallest_adequate([trial.validation for trial in trials]) > 0

    def _thin(self, choice: _Choice) -> tuple[list[Feature], list[EliminationPoint]]:
        """A ranking's top holds noise and near-copies too. They go, weakest first, while that costs next to nothing."""
        shape: Callable[[list[Feature]], list[Feature]] = self._candidates.bent if choice.bent else list
        head, smallest = [*choice.head, *choice.restored], max(self._candidates.forced, 1)
        sizes = pruning.sizes(len(head), smallest)[:-1] if choice.restored else pruning.thinner(len(head), smallest)
        if not sizes:
            return head, []
        [whole], columns = self._try([shape(head)]), self._design
        own = whole.fitted.predictors[0].columns
        gram = columns.gram[np.ix_(own, own)] + np.eye(len(own)) / columns.layout.rows
        groups = [np.searchsorted(own, columns.columns_of(shape([feature]))) for feature in head]
        coefficients = np.transpose([each.coefficients for each in whole.fitted.predictors])
        order = pruning.weakest_first(gram, coefficients, groups, self._candidates.forced)
        sets = [[each for k, each in enumerate(head) if k not in order[: len(head) - size]] for size in sizes]
        scores = [trial.validation for trial in self._try([*map(shape, sets)], parent=whole.fitted)]
        adequate = (each for each, score in zip(sets, scores, strict=True) if pruning.as_good(score, whole.validation))
        return next(adequate, head), [*map(EliminationPoint, sizes, scores)]

    def _settle(self, features: Sequence[Feature], needs_splines: bool = False) -> _Trial:
        """Decide on splines, then on the penalty, and fit in full."""
        line, bent = self._try([features, self._candidates.bent(features)])
        better = (bent if needs_splines or self._evidence(bent, line) > _FOR_SPLINES else line).fitted
        [fitted] = self._fitter.fit([(better.features, self._fitter.penalty_for(better.features))], parent=better)
        if self._design.logistic and fitted.penalty == better.penalty:
            fitted = replace(fitted, convergence=[*better.convergence, *fitted.convergence])
        [validation] = self._fitter.score([fitted], pb.VALIDATION)
        self._trials[frozenset(fitted.features), fitted.penalty] = trial = _Trial(fitted, validation)
        return trial

    def _contributions(self, chosen: Fitted, top: Sequence[Feature]) -> list[Contribution]:
        names, widths = self._federation.sites.names, self._design.layout.widths
        rests = [[feature for feature in chosen.features if feature.site != site] for site in range(len(names))]
        return [
            Contribution(names[site], _names([f for f in top if f.site == site]), trial.validation, widths[site])
            for site, trial in enumerate(self._try(rests, chosen.penalty, chosen))
        ]

    def _baseline(self, trial: _Trial, test: Metrics, top: Sequence[Feature]) -> Baseline:
        today = _names(self._today)
        return Baseline(
            features=today,
            barred=[name for name in today if name in self._barred],
            kept=_names([feature for feature in top if feature in self._today]),
            dropped=_names([feature for feature in self._today if feature not in top]),
            added=_names([feature for feature in top if feature not in self._today]),
            validation=self._fitter.reported(trial.validation),
            test=test,
            model=publish(self._federation, self._design, trial.fitted),
        )


def _names(features: Sequence[Feature]) -> list[str]:
    return [feature.name for feature in features]


def _diagnose(target: pb.Encoded.Column, histogram: Histogram) -> Diagnostics:
    if not isinstance(histogram, Scores):
        return Diagnostics(target.level or None, residuals=histogram.histogram())
    roc = histogram.roc() if histogram.metrics() else []
    return Diagnostics(target.level, roc, histogram.calibration())
