"""Linear and logistic regression as a model family. All of a job's models are fitted on subsets of one design."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from coordinator.api.jobs import Train
from coordinator.api.model import Model
from coordinator.api.results import PathPoint, TrainingDetails
from coordinator.family import Candidates, ModelFamily, Target
from coordinator.linear import design, passes, publishing
from coordinator.linear.admission import admit_ranking, admit_sets
from coordinator.linear.rounds import LinearFit, Rounds
from coordinator.rows.features import Feature
from optimizer.evaluation.histograms import Histogram
from optimizer.linear.elimination import weakest_first
from optimizer.linear.penalty import Penalty, ladder
from protocol import messages_pb2 as pb


class LinearFamily(ModelFamily[LinearFit]):
    """Its nonlinear terms are splines, and its settings are the elastic-net penalty."""

    _design: design.Design
    _splines: Sequence[Feature] = ()
    """Those that are worth trying."""

    def prepare(self, features: Sequence[Feature], nonlinear: bool) -> list[Feature]:
        survey = self._survey(features, nonlinear)
        self.federation.note(*survey.notes(features))
        self._design = design.build(self.federation, survey, survey.usable, self.loss)
        return self._design.modelled(survey.usable)

    def prepare_ranking(
        self, ranked: Sequence[Feature], keep: Sequence[Feature], baseline: Sequence[Feature], nonlinear: bool
    ) -> Candidates:
        survey = self._survey(list(dict.fromkeys([*ranked, *baseline])), nonlinear)
        admitted, splines = admit_ranking(self.federation, survey, ranked, keep, baseline)
        features, kept = [*admitted.ranked, *admitted.baseline, *splines], admitted.ranked[: admitted.forced]
        self._design = design.build(self.federation, survey, features, self.loss, preferred=[*kept, *admitted.baseline])
        # The sites may have left some out, so that no row dominates.
        top, kept, baseline, self._splines = map(
            self._design.modelled, (admitted.ranked, kept, admitted.baseline, splines)
        )
        return Candidates(top or baseline, len(kept), baseline)

    def prepare_sets(
        self, sets: Sequence[frozenset[Feature]], order: Sequence[Feature]
    ) -> Mapping[frozenset[Feature], list[Feature]]:
        room = design.most_columns(self.federation)
        wanted = frozenset().union(*(each for each in sets if len(each) <= room))
        survey = design.survey(self.federation, [feature for feature in order if feature in wanted])
        if admitted := admit_sets(self.federation, survey, sets, room):
            self._design = design.build(self.federation, survey, list(chain(*admitted.values())), self.loss)
        return admitted

    def with_nonlinear_terms(self, features: Sequence[Feature]) -> list[Feature]:
        return [*features, *(feature.spline for feature in features if feature.spline in self._splines)]

    @property
    def default_settings(self) -> Penalty:
        """The job's penalty, with a default for any part that it leaves open.

        The default l2 is 0 for a model that the analyst names. Otherwise it is 1/n, so that no fit can diverge.
        """
        l1, l2 = (None if isinstance(each, str) else each for each in (self.job.l1, self.job.l2))
        usual = 0.0 if isinstance(self.job, Train) else 1 / self._design.layout.rows
        return Penalty(l1 or 0.0, usual if l2 is None else l2)

    def fit_quickly(self, sets: Sequence[Sequence[Feature]], like: LinearFit | None = None) -> list[LinearFit]:
        penalty = like.penalty if like else self.default_settings
        return self._solve([(features, penalty) for features in sets], quickly=True, start=like)

    def fit(self, sets: Sequence[Sequence[Feature]], start: LinearFit | None = None) -> list[LinearFit]:
        """The fits on a job's regularisation path share these rounds, and go with the first."""
        penalty, steps = self._tuned_penalty(sets[0]), self.job.path if isinstance(self.job, Train) else 0
        strengths = (self._strongest_l1(sets[0]) * np.geomspace(1, 1e-3, steps)).tolist() if steps else []
        models = [
            *((features, penalty) for features in sets),
            *((sets[0], replace(penalty, l1=l1)) for l1 in strengths),
        ]
        first, *others = self._solve(models, quickly=False, start=start)
        if start and start.penalty == penalty and not self.loss.quadratic:  # It has carried on from there.
            first = replace(first, convergence=[*start.convergence, *first.convergence])
        return [replace(first, path=others[len(sets) - 1 :]), *others[: len(sets) - 1]]

    def histograms(self, fits: Sequence[LinearFit], row_set: pb.RowSet) -> Iterator[list[Histogram]]:
        sites, alignment = self.federation.sites, self.federation.alignment
        sites.progress("Scoring", 0, 0)
        rows = alignment.test if row_set == pb.TEST else alignment.validation
        found = passes.held_out(sites, self._design, [each for fit in fits for each in fit.predictors], row_set, rows)
        return (list(islice(found, len(fit.predictors))) for fit in fits)

    def weakest_first(self, fit: LinearFit, features: Sequence[Feature], forced: int) -> list[Feature]:
        own = fit.predictors[0].columns
        gram = self._design.gram[np.ix_(own, own)] + np.eye(len(own)) / self._design.layout.rows
        terms = ([term for term in (feature, feature.spline) if term in fit.features] for feature in features)
        groups = [np.searchsorted(own, self._design.columns_of(each)) for each in terms]
        coefficients = np.transpose([each.coefficients for each in fit.predictors])
        return [features[k] for k in weakest_first(gram, coefficients, groups, forced)]

    def effects(self, fit: LinearFit) -> dict[str, float]:
        return publishing.effects(self._design, fit)

    def publish(self, fit: LinearFit) -> Model:
        return publishing.publish(self.federation, self._design, fit)

    def training_details(self, fit: LinearFit) -> TrainingDetails:
        errors = None
        if self.loss.quadratic and fit.penalty == Penalty():
            if self.federation.group:
                self.federation.note(
                    f"There are no standard errors: they would take the rows of one {self.federation.group} as "
                    "independent, and could be several times too small."
                )
            else:
                errors = publishing.standard_errors(self._design, fit)
        validation, *scores = self.validate([fit, *fit.path])
        path = [
            PathPoint(each.penalty.l1, *publishing.in_own_units(self._design, each), metrics)
            for each, metrics in zip(fit.path, scores, strict=True)
        ]
        return TrainingDetails(
            rounds=fit.rounds, passes=fit.passes, validation=validation, standard_errors=errors, path=path
        )

    @property
    def targets(self) -> list[Target]:
        return [Target(each.level if each.HasField("level") else None, each.mean) for each in self._design.targets]

    @property
    def columns_by_site(self) -> Sequence[int]:
        return self._design.layout.widths

    def strongest_correlation(self, features: Sequence[Feature]) -> float:
        return float(abs(self._design.with_targets[self._design.columns_of(features)]).max())

    def _survey(self, features: Sequence[Feature], nonlinear: bool) -> design.Survey:
        splines = [feature.spline for feature in features if nonlinear and not (feature.form or feature.is_absence)]
        survey = design.survey(self.federation, [*features, *splines])
        survey.check_usable()
        return survey

    def _strongest_l1(self, features: Sequence[Feature]) -> float:
        """The lowest l1 at which every coefficient is zero."""
        scales = [target.scale for target in self._design.targets]
        return float(abs(self._design.with_targets[self._design.model_columns(features)] * scales).max())

    def _tuned_penalty(self, features: Sequence[Feature]) -> Penalty:
        """Where the job says "auto", the penalty with the lowest loss on the validation rows."""
        job = self.job
        if "auto" not in (job.l1, job.l2) or not features:
            return self.default_settings
        strongest_l1 = self._strongest_l1(features) if job.l1 == "auto" else None
        weakest_l2 = self.loss.weakest_l2 / self._design.layout.rows if job.l2 == "auto" else None
        options = ladder(self.default_settings, strongest_l1, weakest_l2)
        scores = self.evaluate(self._solve([(features, each) for each in options], quickly=True), pb.VALIDATION)
        return options[int(np.argmax([each.log_likelihood for each in scores]))]

    def _solve(
        self, models: Sequence[tuple[Sequence[Feature], Penalty]], quickly: bool, start: LinearFit | None = None
    ) -> list[LinearFit]:
        """A quick fit stops once a step would add less than 1 to the log-likelihood."""
        tolerance = 1 / self._design.layout.rows if quickly else 0.0
        return Rounds(self.federation.sites, self._design, models, self.job.max_rounds).run(tolerance, start)
