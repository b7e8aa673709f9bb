"""Draws a run's conclusion: which features to use, and what the test rows say about them."""

from typing import Literal

from coordinator.api.results import Baseline, Decision, Pruned
from coordinator.api.wording import METRICS, count, interval, listed, number
from optimizer.evaluation.metrics import Metrics
from optimizer.evaluation.signal import Signal


def decide(result: Pruned, label: str, signal: Signal | None) -> Decision:
    """The advice is itself a choice, so it rests on the validation rows. The test rows only give the evidence."""
    offered = count(sum(site.columns for site in result.alignment.sites), "feature")
    if not result.predictive:
        return Decision("none", result.chosen, *_no_model(result, label, offered), signal, None)
    on_test_rows, metric = f"On {result.alignment.test:,} untouched test rows", METRICS[result.test.name]
    leaks = [flag.feature for flag in result.flagged if flag.feature in result.chosen]
    doubt = f"but that is too good to be true if the leak through {listed(leaks, 4)} is real" if leaks else ""
    if not (baseline := result.baseline):
        sites = listed([each.site for each in result.contributions if each.chosen])
        advice = f"Use {len(result.chosen):,} of the {offered} to predict {label}, from {sites}."
        evidence = f"{on_test_rows} that gives an {metric} of {_with_interval(result.test)}"
        return Decision(
            "use", result.chosen, advice, f"{evidence}, {doubt}." if doubt else f"{evidence}.", signal, None
        )

    action, advice = _against_baseline(result, baseline, label)
    difference = _difference(result.test, baseline.test)
    if not doubt and {*baseline.barred} & {flag.feature for flag in result.flagged}:
        doubt = "but today's score is too good to be true if that leak is real"
    verdict = doubt or ("which is within the noise" if difference == "unclear" else f"a clear {difference}")
    scores = f"from {_with_interval(baseline.test)} to {_with_interval(result.test)}"
    features = result.chosen if action == "switch" else baseline.features
    return Decision(
        action, features, advice, f"{on_test_rows} the {metric} goes {scores}, {verdict}.", signal, difference
    )


def _no_model(result: Pruned, label: str, offered: str) -> tuple[str, str]:
    beaten = f"beat a constant by more than chance on {result.alignment.validation:,} validation rows"
    outcome = "only what the review kept is chosen" if result.chosen else "no feature is chosen"
    if result.informative:
        causes = "--l1 may be too high" if result.model.l1 else "the effect may not last, or may need interactions"
        return (
            f"The training rows hold information about {label} that no model here can use, so {outcome}.",
            f"None {beaten}: {causes}.",
        )
    exclusions = {"flagged": any(flag.left_out for flag in result.flagged), "dropped": bool(result.drop)}
    excluded = " or ".join(word for word, applies in exclusions.items() if applies)
    among = f"{offered} but those that are {excluded}" if excluded else offered
    return f"Nothing is informative about {label} among the {among}.", f"No model {beaten}, so {outcome}."


def _against_baseline(result: Pruned, baseline: Baseline, label: str) -> tuple[Literal["switch", "stay"], str]:
    """Switch for a clear gain, or for a smaller set with no clear loss, or because the baseline is ruled out."""
    today, chosen = f"today's {count(len(baseline.features), 'feature')}", len(result.chosen)
    changes = f"keep {len(baseline.kept):,}, drop {len(baseline.dropped):,} and add {len(baseline.added):,}"
    switch, stay = (
        f"Go from {today} to {chosen:,} to predict {label}: {changes}",
        f"Stay with {today} to predict {label}",
    )
    if baseline.barred:
        return "switch", f"{switch}, since the checks or the review rule out {listed(baseline.barred, 4)}."
    if not (baseline.added or baseline.dropped):
        return "stay", f"{stay}: pruning chose just those."
    difference = _difference(result.validation, baseline.validation)
    if difference == "gain" or (difference == "unclear" and chosen < len(baseline.features)):
        return "switch", f"{switch}."
    return "stay", f"{stay}: the {chosen:,} that pruning chose do not validate clearly better."


def _difference(model: Metrics, rival: Metrics) -> Literal["gain", "loss", "unclear"]:
    if not model.differs_clearly_from(rival):
        return "unclear"
    return "gain" if model.gain_over(rival) > 0 else "loss"


def _with_interval(metrics: Metrics) -> str:
    return f"{number(metrics.value)} (95% interval {interval(metrics)})"
