"""Formats a selection as text: the selected set, its optimality gap, and the answer to each what-if question."""

from collections.abc import Iterator, Sequence

from colonnade.display.text import model_lines, scores, table
from coordinator.api.answers import Forced, Outcome, Pick, Selection, Trade, Worth
from coordinator.api.wording import METRICS, count, number
from coordinator.selection.units import format_amount

_NAMES_IN_A_LIST = 6


def label(pick: Pick) -> str:
    return pick.feature + ("" if pick.variant == "full" else f" ({pick.variant})")


def proof(gap: float | None) -> str:
    """Describe an optimality gap in words."""
    if gap is None:
        return "a search result"
    return f"proven within {gap * 100:.2g}% of the best" if gap else "proven optimal, gap 0"


class SelectionText:
    def __init__(self, selection: Selection, most: int | None) -> None:
        """`most` is the largest number of selected rows to list, or None to list them all."""
        self._selection, self._most = selection, most

    def sections(self) -> Iterator[list[str]]:
        selection = self._selection
        yield self._chosen()
        yield list(self._explanations())
        if selection.model and len(selection.selected) <= (self._most or len(selection.selected)):
            yield model_lines("Model of this set", selection.model)
        for resource in selection.curves:
            yield self._curve(resource)
        if selection.trade:
            yield self._trade(selection.trade)
        for resource, outcome in selection.least.items():
            yield [
                f"The least amount of {resource} that reaches a gain of {number(selection.target or 0)} is "
                f"{self._amount(resource, outcome.usage[resource])} ({proof(outcome.gap)}).",
                f"  It gains {number(outcome.gain)}, with {_listed(outcome.selected)}.",
            ]
        yield from map(self._worth, selection.worth)
        if selection.returns:
            yield self._returns()
        yield from map(_why, selection.why)

    def _amount(self, resource: str, amount: float) -> str:
        return format_amount(amount, self._selection.units.get(resource, ""))

    def _chosen(self) -> list[str]:
        selection, limits = self._selection, self._selection.capacities
        resources, shown = list(selection.usage), selection.selected
        if self._most and len(shown) > self._most:
            shown = sorted(shown, key=lambda row: -row.gain)[: self._most]
        rows = [
            [r.feature, r.variant, number(r.gain), *(self._amount(k, r.costs[k]) for k in resources)] for r in shown
        ]
        if rest := len(selection.selected) - len(shown):
            rows.append([f"and {rest:,} more (see --json)", "", "", *[""] * len(resources)])
        rows.append(["total", "", number(selection.gain), *(self._amount(*used) for used in selection.usage.items())])
        rows.append(["capacity", "", "", *(self._amount(k, limits[k]) if k in limits else "none" for k in resources)])
        title = f"Best set that fits, by summed gain ({proof(selection.gap)})"
        if selection.search:
            title = "Best set found, by joint gain in bits (each row: what it adds to those above)"
        return [title, *table(["feature", "variant", "gain", *resources], rows, "<<>" + ">" * len(resources))]

    def _explanations(self) -> Iterator[str]:
        selection = self._selection
        if search := selection.search:
            yield f"Searched: this set explains {search.explained:.1%} of the label's variance. It is not proven best."
            yield (
                f"Proven:   by each feature's own gain, added up, the best set has {number(search.start_sum)} "
                f"({proof(search.start.gap)}). As a set it gains {number(search.start.gain)}."
            )
        if selection.validation:
            yield f"Validation rows: {scores(selection.validation)}"
            if search and search.start.validation and search.start.validation != selection.validation:
                yield f"  By summed gain: {scores(search.start.validation)}"
        if selection.capacities:
            binding = ", ".join(selection.binding)
            yield f"Binding: {binding}." if binding else "Binding: none. More capacity would gain nothing."
        outcomes = [
            f"{name.replace('_', ' ')} " + ("finds no set" if gain is None else f"gains {self._compared(gain)}")
            for name, gain in selection.greedy.items()
        ]
        if selection.gap and not search and (selection.worth or selection.returns or selection.why):
            margin = number(selection.gap * abs(selection.gain))
            yield f"With this gap, each difference of gains below can be off by about {margin}."
        yield f"Greedy {', and '.join(outcomes)}."

    def _compared(self, gain: float) -> str:
        best = self._selection.gain
        if best <= 0:
            return number(gain)
        # Rounded down, so that a set just short of the best is not shown as 100.00%.
        basis_points = (gain / best * 1e4 + 1e-6) // 1
        return f"{number(gain)} ({basis_points / 1e4:.2%})"

    def _curve(self, resource: str) -> list[str]:
        points = self._selection.curves[resource]
        scored = next((point.best.validation for point in points if point.best and point.best.validation), None)
        metrics = [name for name in ("auc", "rmse", "accuracy") if scored and name in scored]
        rows, before = [], None
        for point in points:
            cells = [*[""] * (3 + len(metrics)), "the required features do not fit"]
            if best := point.best:
                cells = [self._amount(resource, best.usage[resource]), number(best.gain), f"{len(best.selected):,}"]
                cells += [number(best.validation[name]) if best.validation else "" for name in metrics]
                cells += [_change(before.selected if before else [], best.selected)]
            rows.append([self._amount(resource, point.capacity), *cells])
            before = best
        header = ["capacity", "used", "gain", "rows", *(METRICS[name] for name in metrics), "change"]
        title = f"Gain against {resource} ({_weakest([point.best for point in points if point.best])})"
        return [
            title + (", scored on the validation rows" if metrics else ""),
            *table(header, rows, ">" * (len(header) - 1) + "<"),
        ]

    def _trade(self, trade: Trade) -> list[str]:
        (across, up), points = trade.resources, trade.points
        rows = [[self._amount(across, p.usage[across]), self._amount(up, p.usage[up]), number(p.gain)] for p in points]
        title = f"{across} against {up}, at a gain of {number(self._selection.target or 0)} ({_weakest(points)})"
        lines = [title, *table([across, up, "gain"], rows, ">>>")]
        if len(points) == 1:
            lines.append("  One set needs the least of both, so neither can stand in for the other.")
        return lines

    def _worth(self, worth: Worth) -> list[str]:
        if worth.gain_added is None or worth.gain_without is None:
            return [f"Without {worth.name}, the required features do not fit."]
        saved = " or ".join(f"{self._amount(name, amount)} of {name}" for name, amount in worth.saved.items())
        return [
            f"{worth.name} adds {number(worth.gain_added)} to the {number(worth.gain_without)} without it.",
            *([f"  At that gain, it saves {saved}."] if saved else []),
        ]

    def _returns(self) -> list[str]:
        rows = [
            [
                each.resource,
                self._amount(each.resource, each.unit),
                format_amount(each.price, ""),
                *map(number, (each.gain, each.gain_per_money)),
                self._amount(each.resource, each.further),
                number(each.further_gain_per_money),
            ]
            for each in self._selection.returns
        ]
        header = ["resource", "next unit", "price", "gain", "gain / price", "over the next", "gain / price"]
        return ["Return on more capacity, best first", *table(header, rows, "<>>>>>>")]


def _why(forced: Forced) -> list[str]:
    if forced.gain_lost is None:
        return [f"{forced.feature} cannot be forced in: {forced.obstacle}."]
    if not forced.added:
        return [f"{forced.feature} is in the set."]
    return [
        f"Forcing {forced.feature} in would lose {number(forced.gain_lost)} of the gain.",
        f"  In:  {_listed(forced.added)}",
        f"  Out: {_listed(forced.displaced)}",
    ]


def _weakest(outcomes: Sequence[Outcome]) -> str:
    """Describe the weakest guarantee among several outcomes."""
    gaps = [outcome.gap for outcome in outcomes]
    return "search results" if None in gaps else proof(max(filter(None, gaps), default=0))


def _listed(picks: Sequence[Pick]) -> str:
    rest = f" and {len(picks) - _NAMES_IN_A_LIST:,} more" if len(picks) > _NAMES_IN_A_LIST else ""
    return ", ".join(map(label, picks[:_NAMES_IN_A_LIST])) + rest or "nothing"


def _change(before: Sequence[Pick], after: Sequence[Pick]) -> str:
    old, new = set(before), set(after)
    added, dropped = [pick for pick in after if pick not in old], [pick for pick in before if pick not in new]
    if len(added) + len(dropped) > _NAMES_IN_A_LIST:
        return f"{count(len(added), 'row')} in, {len(dropped):,} out"
    return " ".join([*(f"+{label(pick)}" for pick in added), *(f"-{label(pick)}" for pick in dropped)])
