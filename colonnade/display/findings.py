"""A run's findings in words and tables, which the terminal and the report both show."""

from collections.abc import Sequence

from coordinator.api.jobs import SHARED
from coordinator.api.results import Alignment, Coverage, RankResult, RunResult
from coordinator.api.wording import METRICS, count, interval, listed, number

CRITERIA = {"mrmr": "mRMR", "miq": "MIQ", "jmi": "JMI", "cmim": "CMIM"}
REFITTED = "Its features are refitted here, so this is not the production model."
SPLINE_TERMS = "A column such as x[2,5] is a spline term: x, clipped to the range from 2 to 5."

Table = tuple[list[str], list[list[str]], str]
"""The header, the rows, and < or > for each column's side."""


def headline(result: RankResult, label: str) -> tuple[str, str]:
    """The two sentences that open a report."""
    if isinstance(result, RunResult):
        return result.decision.advice, result.decision.evidence
    offered = count(sum(site.columns for site in result.alignment.sites), "feature")
    first = listed([entry.feature for entry in result.ranking[:3]])
    return f"Of {offered}, the ranking for {label} begins with {first}.", "No model has been fitted yet."


def population(alignment: Alignment) -> str:
    if alignment.population == SHARED:
        return f"{alignment.shared:,} shared rows"
    return f"{alignment.shared:,} rows of {alignment.population}"


def coverage(sites: Sequence[Coverage], job_rows: int) -> Table:
    """How much of the job each site knows and, for a partner that lacks some rows, how the label differs there."""
    rates, rows = any(site.label_where_known is not None for site in sites), []
    for site in sites:
        known = job_rows if site.known is None else site.known
        row = [site.site, f"{site.columns:,}", f"{site.rows:,}", f"{known / job_rows:.1%}"]
        if rates:
            row += ["" if each is None else number(each) for each in (site.label_where_known, site.label_where_absent)]
        remarks = {
            "holds the label": site.holds_label,
            "left out": not known,
            f"dropped {count(site.without_id, 'row')} without an ID": site.without_id,
            f"dropped {count(site.without_label, 'row')} without a label": site.without_label,
        }
        rows.append([*row, "; ".join(text for text, applies in remarks.items() if applies)])
    header = ["site", "features", "rows", "coverage", *(["label if known", "if absent"] if rates else []), ""]
    return header, rows, "<" + ">" * (len(header) - 2) + "<"


def label_rates(alignment: Alignment) -> str:
    """Explains those two columns of the coverage, if it has them."""
    if all(site.label_where_known is None for site in alignment.sites):
        return ""
    return (
        f"The label's figures are the {alignment.label_statistic} among the training rows that a partner knows, and "
        "among the others. A partner's absence is a feature, SITE.(absent)."
    )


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
    any_splines, rows = any(point.with_splines for point in result.curve), []
    for point in result.curve:
        row = [
            str(point.size),
            point.last,
            number(point.validation.value),
            f"± {number(point.validation.standard_error)}",
        ]
        if any_splines:
            row.append(number(point.with_splines.value) if point.with_splines else "")
        chosen = result.predictive and point.size == result.top
        rows.append([*row, "<- the smallest within one standard error of the best" if chosen else ""])
    header = ["top", "down to", METRICS[result.test.name], ""]
    return ([*header, "with splines", ""], rows, "><><><") if any_splines else ([*header, ""], rows, "><><<")


def elimination(result: RunResult) -> str:
    gone = result.top + len(result.restored) - len(result.chosen)
    eliminated = f"backward elimination left out {gone} that added next to nothing to the rest."
    if not result.restored:
        return f"Of the top {result.top}, {eliminated}" if gone else ""
    joined = f"The ranking's top fell short without {len(result.restored):,} of today's features, so they joined it"
    return f"{joined}, and then {eliminated}" if gone else f"{joined}."


def comparison(result: RunResult) -> Table:
    key, models = result.test.name, {"chosen": (result.chosen, result.test)}
    if result.baseline:
        models = {"baseline": (result.baseline.features, result.baseline.test), **models}
    rows = [[name, f"{len(names):,}", number(test[key]), interval(test)] for name, (names, test) in models.items()]
    return ["model", "features", METRICS[key], "95% interval"], rows, "<>><"


def contributions(result: RunResult) -> Table:
    key, new = result.test.name, {*result.baseline.added} if result.baseline else None
    rows = [
        [
            each.site,
            str(len(each.chosen)),
            *([] if new is None else [str(len(new.intersection(each.chosen)))]),
            number(each.without[key]),
            number(result.validation.gain_over(each.without)) if each.chosen else "",
        ]
        for each in result.contributions
    ]
    header = ["site", "features", *([] if new is None else ["new"]), "without it", "gain"]
    return header, rows, "<" + ">" * (len(header) - 1)
