"""A run's findings in words and tables, which the terminal and the report both show."""

import math

from colonnade.display.text import METRICS, count, interval, listed, measure_of, number
from coordinator.api.model import Metrics
from coordinator.api.results import RankResult, RunResult

CRITERIA = {"mrmr": "mRMR", "miq": "MIQ", "jmi": "JMI", "cmim": "CMIM"}
REFITTED = "Its features are refitted here, so this is not the production model."
BENDS = "A column such as x[2,5] is a bend in a spline: x, held between 2 and 5."

Table = tuple[list[str], list[list[str]], str]
"""The header, the rows, and < or > for each column's side."""


def decision(result: RankResult, label: str) -> list[str]:
    """Two sentences: what to do, and on what evidence."""
    offered = count(sum(site.columns for site in result.alignment.sites), "feature")
    if not isinstance(result, RunResult):
        first = listed([entry.feature for entry in result.ranking[:3]])
        return [f"Of {offered}, the ranking for {label} begins with {first}.", "No model has been fitted yet."]
    key, rows = measure_of(result.test), f"On {result.alignment.test:,} untouched test rows"
    if not result.predictive:
        out = ["flagged"] * any(flag.left_out for flag in result.flagged) + ["dropped"] * bool(result.drop)
        rest = f" but those that are {' or '.join(out)}" if out else ""
        beaten = f"beat a constant by more than chance on {result.alignment.validation:,} validation rows"
        outcome = "only what the review kept is chosen" if result.chosen else "no feature is chosen"
        if not result.informative:
            return [
                f"Nothing is informative about {label} among the {offered}{rest}.",
                f"No model {beaten}, so {outcome}.",
            ]
        causes = "--l1 may be too high" if result.model.l1 else "the effect may not last, or may need interactions"
        return [
            f"The training rows hold information about {label} that no model here can use, so {outcome}.",
            f"None {beaten}: {causes}.",
        ]
    leaks = [flag.feature for flag in result.flagged if flag.feature in result.chosen]
    doubt = f"but that is too good to be true if the leak through {listed(leaks, 4)} is real" if leaks else ""
    if not (baseline := result.baseline):
        sites = listed([each.site for each in result.contributions if each.chosen])
        return [
            f"Use {len(result.chosen):,} of the {offered} to predict {label}, from {sites}.",
            f"{rows} that gives an {METRICS[key]} of {_with_interval(result.test)}{doubt and ', '}{doubt}.",
        ]
    today, chosen = f"today's {count(len(baseline.features), 'feature')}", len(result.chosen)
    changes = f"keep {len(baseline.kept):,}, drop {len(baseline.dropped):,} and add {len(baseline.added):,}"
    advice = f"Go from {today} to {chosen:,} to predict {label}: {changes}."
    # The advice is a choice too, so the test rows have no say in it.
    gain, clear = _compared(result.validation, baseline.validation)
    if baseline.barred:
        advice = f"{advice[:-1]}, since the checks or the review rule out {listed(baseline.barred, 4)}."
    elif not (baseline.added or baseline.dropped):
        advice = f"Stay with {today} to predict {label}: pruning chose just those."
    elif gain < 0 if clear else chosen >= len(baseline.features):
        advice = (
            f"Stay with {today} to predict {label}: the {chosen:,} that pruning chose do not validate clearly better."
        )
    gain, clear = _compared(result.test, baseline.test)
    verdict = f"a clear {'gain' if gain > 0 else 'loss'}" if clear else "which is within the noise"
    if {*baseline.barred} & {flag.feature for flag in result.flagged}:
        verdict = "but today's score is too good to be true if that leak is real"
    scores = f"from {_with_interval(baseline.test)} to {_with_interval(result.test)}"
    return [advice, f"{rows} the {METRICS[key]} goes {scores}, {doubt or verdict}."]


def ranking(result: RankResult) -> Table:
    rows = [
        [str(place), entry.feature, *(f"{bits:z.4f}" for bits in (entry.relevance, entry.redundancy, entry.score))]
        for place, entry in enumerate(result.ranking, 1)
    ]
    return ["#", "feature", "relevance", "redundancy", "score"], rows, "><>>>"


def flags(result: RankResult) -> Table:
    fates = dict.fromkeys(result.keep, "kept by review")
    rows = [
        [f.feature, f.reason, "left out" if f.left_out else fates.get(f.feature, "ranked, but not pruned unless kept")]
        for f in result.flagged
    ]
    return ["feature", "reason", "outcome"], rows, "<<<"


def groups(result: RankResult, most: int | None) -> Table:
    rows = [
        [group.feature, listed([f"{name} ({likeness:.2f})" for name, likeness in group.copies.items()], most)]
        for group in result.groups or ()
    ]
    return ["feature", "near-copies"], rows, "<<"


def curve(result: RunResult) -> Table:
    key, bent = measure_of(result.test), any(point.with_splines for point in result.curve)
    chosen = "<- the smallest within one standard error of the best" if result.predictive else ""
    rows = [
        [
            str(point.size),
            point.last,
            number(point.validation[key]),
            f"± {number(point.validation['standard_error'])}",
            *[number(point.with_splines[key]) if point.with_splines else ""] * bent,
            chosen if point.size == result.top else "",
        ]
        for point in result.curve
    ]
    return ["top", "down to", METRICS[key], "", *["with splines"] * bent, ""], rows, "><><" + ">" * bent + "<"


def thinning(result: RunResult) -> str:
    gone = result.top + len(result.restored) - len(result.chosen)
    thinned = f"thinning left out {gone} that added next to nothing to the rest."
    if not result.restored:
        return f"Of the top {result.top}, {thinned}" * bool(gone)
    joined = f"The ranking's top fell short without {len(result.restored):,} of today's features, so they joined it"
    return f"{joined}, and then {thinned}" if gone else f"{joined}."


def comparison(result: RunResult) -> Table:
    key, models = measure_of(result.test), {"chosen": (result.chosen, result.test)}
    if result.baseline:
        models = {"baseline": (result.baseline.features, result.baseline.test), **models}
    rows = [[name, f"{len(names):,}", number(test[key]), interval(test)] for name, (names, test) in models.items()]
    return ["model", "features", METRICS[key], "95% interval"], rows, "<>><"


def contributions(result: RunResult) -> Table:
    key, new = measure_of(result.test), {*result.baseline.added} if result.baseline else None
    rows = [
        [
            each.site,
            str(len(each.chosen)),
            *([] if new is None else [str(len(new.intersection(each.chosen)))]),
            number(each.without[key]),
            number(_gain(result.validation, each.without)) if each.chosen else "",
        ]
        for each in result.contributions
    ]
    header = ["site", "features", *([] if new is None else ["new"]), "without it", "gain"]
    return header, rows, "<" + ">" * (len(header) - 1)


def _compared(model: Metrics, rival: Metrics) -> tuple[float, bool]:
    """The gain, and whether it is beyond the noise."""
    gain = _gain(model, rival)
    return gain, abs(gain) > 1.96 * math.hypot(model["standard_error"], rival["standard_error"])


def _gain(model: Metrics, rival: Metrics) -> float:
    return model["auc"] - rival["auc"] if "auc" in model else rival["rmse"] - model["rmse"]


def _with_interval(metrics: Metrics) -> str:
    return f"{number(metrics[measure_of(metrics)])} (95% interval {interval(metrics)})"
