"""Finds the smallest adequate model on the top of a ranking, and sets it beside the baseline's."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, product
from typing import Generic

from coordinator.api.jobs import Run
from coordinator.api.results import (
    Baseline,
    Contribution,
    CurvePoint,
    Diagnostics,
    EliminationPoint,
    Pruned,
    RankResult,
)
from coordinator.discovery.trials import Trial, Trials
from coordinator.family import AnyFit, ModelFamily, Target
from coordinator.rows.features import Feature
from optimizer.evaluation import pruning
from optimizer.evaluation.histograms import Histogram, Scores
from optimizer.evaluation.metrics import Metrics
from optimizer.evaluation.signal import Signal, TrainingEvidence, ValidationEvidence, find_signal
from protocol import messages_pb2 as pb

_FOR_NONLINEAR_TERMS = 2.0  # The gain in validation log-likelihood that they must bring.
_FEW_GROUPS = 100


@dataclass(frozen=True)
class _Choice:
    top: list[Feature]
    """The top of the ranking."""
    restored: list[Feature]
    """The features of the baseline that join it."""
    nonlinear: bool
    signal: Signal


class Pruner(Generic[AnyFit]):
    """Every choice is made on the validation rows. The test rows are scored once, at the end."""

    def __init__(self, family: ModelFamily[AnyFit], job: Run, ranked: RankResult) -> None:
        self._family, self._job, self._ranked, self._trials = family, job, ranked, Trials(family)
        self._federation = federation = family.federation
        self._training_rows = federation.clustering.effective_rows(federation.alignment.training)
        self._validation_rows = federation.clustering.effective_rows(federation.alignment.validation)
        self._barred = {*ranked.drop, *(flag.feature for flag in ranked.flagged if flag.left_out)}
        self._baseline = federation.named(job.baseline)
        features = [federation.features.get(entry.feature) for entry in ranked.ranking]
        self._candidates = family.prepare_ranking(features, federation.named(job.keep), self._baseline, job.splines)

    def prune(self) -> tuple[Pruned, Signal]:
        family, candidates = self._family, self._candidates
        sets = [candidates.ranked[:size] for size in pruning.sizes(len(candidates.ranked), max(candidates.forced, 1))]
        # All at once, so that they share their round trips.
        plain = [[], candidates.baseline, *sets]
        self._trials.quick([each for features in plain for each in (features, family.with_nonlinear_terms(features))])
        curve = [self._trials.plain_and_nonlinear(features) for features in sets]
        choice = self._choose(sets, list(chain(*curve)))
        if (
            not choice.signal.predictive
            and self._federation.clustering.follows_groups
            and self._training_rows < _FEW_GROUPS
        ):
            self._federation.note(
                f"The label follows the groups, so the training rows count as about {self._training_rows:,.0f}. "
                "So few can hide a weak or noisy feature: add groups, or try one with --keep."
            )
        features, elimination = self._eliminate(choice)
        chosen = self._fit_in_full(features, choice.nonlinear)
        finalists = [chosen, self._fit_in_full(candidates.baseline)] if self._baseline else [chosen]
        contributions = self._contributions(chosen.fit, features)

        histograms = list(family.histograms([each.fit for each in finalists], pb.TEST))
        tests = [family.for_report(family.metrics_of(each, pb.TEST)) for each in histograms]
        result = Pruned(
            informative=choice.signal.informative,
            predictive=choice.signal.predictive,
            curve=[_curve_point(each, *trials) for each, trials in zip(sets, curve, strict=True)],
            top=len(choice.top),
            restored=_names(choice.restored),
            thinning=elimination,
            chosen=_names(features),
            splines=_names([term for term in chosen.fit.features if term.is_spline]),
            validation=family.for_report(chosen.validation),
            test=tests[0],
            model=family.publish(chosen.fit),
            effects=family.effects(chosen.fit),
            baseline=self._against_baseline(finalists[1], tests[1], features) if self._baseline else None,
            contributions=contributions,
            diagnostics=list(map(_diagnostics, family.targets, histograms[0])),
            convergence=[float(f"{each:.3g}") for each in chosen.fit.convergence],
            **vars(self._ranked),
        )
        return result, choice.signal

    def _choose(self, sets: Sequence[list[Feature]], trials: Sequence[Trial[AnyFit]]) -> _Choice:
        """Apply the one-standard-error rule. `trials` has each set as it is, and then with nonlinear terms."""
        top, nonlinear = list(product(sets, (False, True)))[_smallest_adequate(trials)]
        if not (signal := self._signal(trials)).predictive:
            top, nonlinear = self._candidates.ranked[: self._candidates.forced], False
        # A ranking misses features that work only together, so the top may fall short of the baseline.
        if rest := [each for each in self._candidates.baseline if each not in top and each.name not in self._barred]:
            whole = [*top, *rest]
            alone, *joined = self._trials.quick([self._terms(top, nonlinear), whole, self._terms(whole, True)])
            if _smallest_adequate([alone, *joined]) > 0 and (joint_signal := self._signal(joined)).predictive:
                return _Choice(top, rest, _smallest_adequate(joined) > 0, joint_signal)
        return _Choice(top, [], nonlinear, signal)

    def _signal(self, trials: Sequence[Trial[AnyFit]]) -> Signal:
        family, [constant] = self._family, self._trials.quick([[]])
        tried = max(len(self._federation.features.offered), sum(family.columns_by_site)) * len(family.targets)
        training = TrainingEvidence(
            rows=self._training_rows,
            correlation=family.strongest_correlation(family.with_nonlinear_terms(self._candidates.ranked)),
            correlations_tried=tried,
            significance_level=self._federation.clustering.significance_level,
            bits=max(max(each.relevance, each.relevance - each.redundancy) for each in self._ranked.ranking),
            corrected=self._job.corrected,
        )
        validation = ValidationEvidence(
            rows=self._validation_rows,
            log_likelihood_ratio=max(self._log_likelihood_ratio(trial, constant) for trial in trials),
            auc=max((each.validation.auc for each in trials if each.validation.auc is not None), default=None),
            class_shares=[target.mean for target in family.targets],
        )
        return find_signal(training, validation)

    def _eliminate(self, choice: _Choice) -> tuple[list[Feature], list[EliminationPoint]]:
        """Backward elimination. The top of a ranking also holds noise and near-copies, which cost little to drop."""
        features, forced = [*choice.top, *choice.restored], self._candidates.forced
        if choice.restored:
            sizes = pruning.sizes(len(features), max(forced, 1))[:-1]
        else:
            sizes = pruning.smaller_sizes(len(features), max(forced, 1))
        if not sizes:
            return features, []
        [whole] = self._trials.quick([self._terms(features, choice.nonlinear)])
        order = self._family.weakest_first(whole.fit, features, forced)
        by_size = {len(each): each for each in (_without(features, order[: len(features) - size]) for size in sizes)}
        sets = [each for size, each in by_size.items() if size < len(features)]
        trials = self._trials.quick([self._terms(each, choice.nonlinear) for each in sets], like=whole.fit)
        scores = [trial.validation for trial in trials]
        adequate = (each for each, score in zip(sets, scores, strict=True) if pruning.as_good(score, whole.validation))
        return next(adequate, features), list(map(EliminationPoint, map(len, sets), scores))

    def _fit_in_full(self, features: Sequence[Feature], needs_nonlinear_terms: bool = False) -> Trial[AnyFit]:
        plain, nonlinear = self._trials.plain_and_nonlinear(features)
        worthwhile = needs_nonlinear_terms or self._log_likelihood_ratio(nonlinear, plain) > _FOR_NONLINEAR_TERMS
        return self._trials.full(nonlinear.fit if worthwhile else plain.fit)

    def _contributions(self, chosen: AnyFit, features: Sequence[Feature]) -> list[Contribution]:
        """Fit the chosen model again without each site in turn."""
        names, widths = self._federation.sites.names, self._family.columns_by_site
        rests = [[term for term in chosen.features if term.site != site] for site in range(len(names))]
        return [
            Contribution(names[site], _names([f for f in features if f.site == site]), trial.validation, widths[site])
            for site, trial in enumerate(self._trials.quick(rests, like=chosen))
        ]

    def _against_baseline(self, trial: Trial[AnyFit], test: Metrics, chosen: Sequence[Feature]) -> Baseline:
        return Baseline(
            features=_names(self._baseline),
            barred=[name for name in _names(self._baseline) if name in self._barred],
            kept=_names([feature for feature in chosen if feature in self._baseline]),
            dropped=_names([feature for feature in self._baseline if feature not in chosen]),
            added=_names([feature for feature in chosen if feature not in self._baseline]),
            validation=self._family.for_report(trial.validation),
            test=test,
            model=self._family.publish(trial.fit),
        )

    def _terms(self, features: Sequence[Feature], nonlinear: bool) -> list[Feature]:
        return self._family.with_nonlinear_terms(features) if nonlinear else list(features)

    def _log_likelihood_ratio(self, trial: Trial[AnyFit], rival: Trial[AnyFit]) -> float:
        return pruning.log_likelihood_ratio(trial.validation, rival.validation, self._validation_rows)


def _without(features: Sequence[Feature], weakest: Sequence[Feature]) -> list[Feature]:
    """A partner's absence stays for as long as any of its columns does, since the model has it anyway."""
    sites = {feature.site for feature in features if feature not in weakest}
    return [each for each in features if each not in weakest or (each.is_absence and each.site in sites)]


def _smallest_adequate(trials: Sequence[Trial[AnyFit]]) -> int:
    return pruning.smallest_adequate([trial.validation for trial in trials])


def _names(features: Sequence[Feature]) -> list[str]:
    return [feature.name for feature in features]


def _curve_point(features: Sequence[Feature], plain: Trial[AnyFit], nonlinear: Trial[AnyFit]) -> CurvePoint:
    with_splines = None if nonlinear is plain else nonlinear.validation
    return CurvePoint(len(features), features[-1].name, plain.validation, with_splines)


def _diagnostics(target: Target, histogram: Histogram) -> Diagnostics:
    if not isinstance(histogram, Scores):
        return Diagnostics(target.name, residuals=histogram.histogram())
    return Diagnostics(target.name, histogram.roc() if histogram.metrics() else [], histogram.calibration())
