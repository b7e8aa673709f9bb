"""Every question about a budget, against brute force."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from colonnade import Budget, Variant, select
from tests.support.catalogs import best_gain, every_set, exact, random_catalog, set_of
from tests.support.marks import slow_except

CAPACITIES = {"a": 14, "b": 17}


@pytest.fixture(scope="module", params=slow_except(range(4), range(15)))
def case(request):
    catalog = random_catalog(request.param, required=0)
    questions = {"curve": ["a"], "trade": ["a", "b"], "least": ["b"], "worth": ["v0", "f1"], "points": 60}
    questions |= {"prices": {"a": 3, "b": "5/2"}, "why": [f"f{k}" for k in range(6)]}
    return every_set(catalog), select(Budget(catalog, CAPACITIES, **questions))


def least(sets, resource, gain):
    others = {name: most for name, most in CAPACITIES.items() if name != resource}
    return min(each.usage[resource] for each in sets if each.within(others) and each.gain >= gain)


def test_a_curve_gives_the_best_gain_at_each_capacity_up_to_where_it_levels_off(case):
    sets, selection = case
    points = selection.curves["a"]
    for point in points:
        limits = CAPACITIES | {"a": point.capacity}
        assert set_of(point.best.selected, sets).within(limits)
        assert point.best.gain == best_gain(sets, limits)
    assert (points[0].capacity, points[-1].best.gain) == (0, best_gain(sets, {"b": 17}))


def test_a_trade_is_the_frontier_of_the_sets_that_reach_the_gain(case):
    sets, selection = case
    uses = {(each.usage["a"], each.usage["b"]) for each in sets if each.gain >= selection.gain}
    frontier = sorted(p for p in uses if not any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in uses))
    assert [(point.usage["a"], point.usage["b"]) for point in selection.trade.points] == frontier


def test_the_least_capacity_for_a_gain(case):
    sets, selection = case
    assert selection.least["b"].usage["b"] == least(sets, "b", selection.gain)


def test_a_variant_is_worth_the_gain_it_adds_and_the_capacity_it_saves(case):
    sets, selection = case
    for worth in selection.worth:
        without = [each for each in sets if not each.has(worth.name)]
        gain = best_gain(without, CAPACITIES)
        assert (worth.gain_without, worth.gain_added) == (gain, selection.gain - gain)
        assert worth.saved == {name: least(without, name, gain) - least(sets, name, gain) for name in "ab"}


def test_resources_are_ranked_by_the_return_on_their_next_unit(case):
    sets, selection = case
    offers = {"a": (1, 3), "b": (2, 5)}
    gains = {
        k: best_gain(sets, CAPACITIES | {k: CAPACITIES[k] + unit}) - selection.gain for k, (unit, _) in offers.items()
    }
    returns = {each.resource: each.gain_per_money for each in selection.returns}
    assert returns == pytest.approx({name: gains[name] / price for name, (_, price) in offers.items()})
    assert list(returns.values()) == sorted(returns.values(), reverse=True)


def test_a_capacity_binds_if_lifting_it_would_gain(case):
    sets, selection = case
    lifted = {"a": {"b": 17}, "b": {"a": 14}}
    alone = [name for name in "ab" if best_gain(sets, lifted[name]) > selection.gain]
    assert selection.binding == (alone or ["a", "b"] * (best_gain(sets, {}) > selection.gain))


def test_capacities_can_bind_together():
    catalog = [Variant(name, {"disk": 9, "ram": 9, "cpu": 1}, gain=1) for name in "pq"]
    assert select(Budget(catalog, dict.fromkeys(["disk", "ram", "cpu"], 10))).binding == ["disk", "ram"]


@pytest.mark.parametrize("seed", range(10))
def test_within_a_gap_no_what_if_beats_the_answer(seed):
    selection = select(
        Budget(random_catalog(seed, required=0), CAPACITIES, gap=0.5, curve=["a"], why=["f0", "f1", "f2"])
    )
    gains = [point.best.gain for point in selection.curves["a"]]
    assert gains == sorted(gains)
    assert max(point.best.gain for point in selection.curves["a"] if point.capacity <= 14) <= selection.gain


def test_forcing_a_feature_in_costs_what_brute_force_says(case):
    sets, selection = case
    chosen = {(row.feature, row.variant) for row in selection.selected}
    for forced in selection.why:
        best = best_gain([each for each in sets if each.has(forced.feature)], CAPACITIES)
        assert (forced.obstacle is None) == (best is not None)
        if best is not None:
            picks = [row for row in selection.selected if all(row.feature != out.feature for out in forced.displaced)]
            assert {(pick.feature, pick.variant) for pick in forced.displaced} <= chosen
            assert set_of([*picks, *forced.added], sets).gain == best == exact(selection.gain - forced.gain_lost)


def test_both_greedy_rules_are_reported():
    amounts = {"large": (10, 10), "dense": (1, 2), "p": (5, 6), "q": (5, 6)}
    selection = select(Budget([Variant(k, {"x": cost}, gain=gain) for k, (cost, gain) in amounts.items()], {"x": 10}))
    assert (selection.gain, selection.greedy) == (12, {"by_gain": 10, "by_ratio": 8})


def test_one_command_answers_everything_as_a_table_and_a_chart_with_names_as_text(cli):
    rows = ["<script>,full,3,2GB,1GB,", "<script>,zstd,2.9,1GB,2GB,codec", "$x^$,,2,2GB,1GB,", "codec,,,0,1GB,"]
    Path("c.csv").write_text("\n".join(["feature,variant,gain,disk,ram,requires", *rows]))
    limits = "--catalog=c.csv --capacity=disk=3GB --capacity=ram=4GB --price=disk=20/GB --price=ram=90/GB"
    questions = "--curve=disk --trade=disk,ram --least=disk --target=2.5 --worth=zstd --why=codec --chart=plan.svg"
    shown = cli("select", *limits.split(), *questions.split()).out
    for words in ("Binding: disk.", "Gain against disk", "disk against ram", "is 1 GB", "zstd adds 1.9", "Return on"):
        assert words in shown
    texts = {each.text for each in ElementTree.parse("plan.svg").iter("{http://www.w3.org/2000/svg}text")}
    assert {"<script> (zstd)", "$x^$", "Gain against disk", "Capacity saved at equal gain", "3 GB of 3 GB"} <= texts
