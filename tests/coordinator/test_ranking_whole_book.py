"""Ranking with partners that know only some of the rows, and with the label at one site."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from colonnade import Rank, Simulation, split
from coordinator.api.progress import quiet
from coordinator.ranking import tables
from coordinator.ranking.rank import measure_relevance
from coordinator.rows.alignment import align
from coordinator.sites import Sites
from protocol.aggregates import pairs
from site_agent.ranking.bins import Bins
from site_agent.ranking.shards import Shard
from tests.support import pooled
from tests.support.cases import mixed_table, submit, write
from tests.support.marks import slow_except
from tests.support.recording import Recording, byte_fields

COLUMNS = {"a": ["n1", "n4", "colour"], "b": ["n0", "n5", "flag"], "c": ["n2", "n3", "answer"], "d": ["n6", "count"]}
METHODS = [("mrmr", "corrected"), ("mrmr", "plugin"), ("miq", "plugin")]
METHODS += [(criterion, estimator) for criterion in ("jmi", "cmim") for estimator in ("corrected", "plugin")]


def book(label="binary", rows=1501):
    """A table, and the rows that each site knows. Site b knows all, and a's coverage depends on the label."""
    table, random = mixed_table(3, rows, label), np.random.default_rng(1)
    high = table.y.rank(pct=True).to_numpy() > 0.5
    chances = {"a": 0.85 - 0.3 * high, "b": 1, "c": 0.45, "d": 1}
    return table, {site: random.random(rows) < chance for site, chance in chances.items()}


def files_of(table, holders, known=None, columns=COLUMNS):
    parts = {site: table[names + ["y"] * (site in holders)] for site, names in columns.items()}
    return write({site: part[known[site]] if known else part for site, part in parts.items()}, suffix="parquet")


@pytest.mark.parametrize("holders", slow_except(["b"], ["b", "abcd"]))
@pytest.mark.parametrize("label", slow_except(["classes"], ["binary", "classes", "numeric"]))
@pytest.mark.parametrize(("criterion", "estimator"), METHODS)
def test_with_partial_partners_the_ranking_equals_the_pooled_one(criterion, estimator, label, holders):
    table, known = book(label)
    job = Rank(label="y", population="b", top=13, holdout=0, criterion=criterion, estimator=estimator)
    found = submit(files_of(table, holders, known), job).ranking

    columns = {f"{site}.{name}": table[name] for site, names in COLUMNS.items() for name in names}
    masks = {name: known[name[0]] for name in columns}
    for site in "ac":
        columns[f"{site}.(absent)"], masks[f"{site}.(absent)"] = ~known[site], known["b"]
    expected = pooled.ranking(pd.DataFrame(columns).assign(y=table.y), masks, criterion, estimator, 13)
    assert [entry.feature for entry in found] == [name for name, _, _ in expected]
    values = np.array([(entry.relevance, entry.redundancy) for entry in found])
    assert values == pytest.approx(np.array([each[1:] for each in expected]), abs=1e-9)


@pytest.mark.parametrize("label", slow_except(["numeric"], ["binary", "classes", "numeric"]))
@pytest.mark.parametrize(("criterion", "estimator"), METHODS)
def test_the_ranking_is_the_same_wherever_the_label_is(criterion, estimator, label):
    table, job = mixed_table(0, 900, label), Rank(label="y", criterion=criterion, estimator=estimator, copies=True)
    everywhere, *others = (submit(files_of(table, holders), job) for holders in ("abcd", "c", "bd"))
    assert all((each.ranking, each.groups) == (everywhere.ranking, everywhere.groups) for each in others)


def aligned(files, job):
    simulation = Simulation(files, engine="inline")
    with simulation:
        yield align(Sites(simulation.transport, quiet), job)


def test_a_quantised_variant_has_the_same_relevance_wherever_the_label_is():
    def relevance(holders):
        for federation in aligned(files_of(mixed_table(0), holders), job := Rank(label="y")):
            variants = [federation.features.get(name) for name in ("n1@2bit", "colour@1bit", "n1")]
            found = [*measure_relevance(federation, job, variants).values.values()]
        return found

    assert relevance("b") == relevance("abcd")
    assert len(set(relevance("b"))) == 3


class LocalWorkers:
    """A pool whose shards are in this process."""

    def __init__(self, size):
        self.size, self.shards = size, []

    def call(self, plan, method, work):
        self.shards = self.shards or [Shard.for_worker(plan) for _ in range(self.size)]
        return [method(shard, part) for shard, part in zip(self.shards, work, strict=True)]


@pytest.mark.parametrize("criterion", ["mrmr", "jmi"])
def test_workers_give_the_same_ranking(criterion, monkeypatch):
    (table, known), start = book(), Bins.__init__
    files, job = (
        files_of(table, "b", known, COLUMNS),
        Rank(label="y", criterion=criterion, copies=True),
    )
    expected = submit(files, job)
    monkeypatch.setattr(Bins, "__init__", lambda *arguments: start(*arguments[:-1], LocalWorkers(3)))
    assert submit(files, job) == expected


@pytest.mark.parametrize("criterion", ["mrmr", "jmi"])
def test_a_site_is_sent_nothing_row_sized_and_no_two_tables_share_a_permutation(criterion):
    table, known = book()
    files = files_of(table.assign(n2=table.y), "b", known)
    recording = Recording(files, Rank(label="y", holdout=0, criterion=criterion))
    exchanges = [each for kind in ("relevance", "redundancy", "leaks", "tabulate") for each in recording.of(kind)]
    asked = [field for each in exchanges for request in each.requests.values() for field in byte_fields(request)]
    assert max(map(len, asked)) < len(table) / 8

    absent = Counter()
    for exchange in recording.of("redundancy"):
        if "c" in exchange.requests:
            batches = [each for each in exchange.requests["c"].redundancy.batches if each.left_site != each.right_site]
            if len(batches) == len(answers := exchange.replies["c"].pairings.batches):
                for batch, answer in zip(batches, answers, strict=True):
                    vectors = pairs.decode(answer.codes, len(batch.columns) // 8, len(table)) == 0
                    absent.update(vector.tobytes() for vector in vectors if vector.any())
    for exchange in recording.of("tabulate"):
        for column in exchange.replies["c"].tabulated.columns:
            codes = np.frombuffer(column.codes, np.uint8)
            assert np.unique(codes, return_counts=True)[1].min() >= 5
            absent[(codes == 0).tobytes()] += 1
    assert len(absent) > 3
    assert set(absent.values()) == {1}


@pytest.mark.parametrize("rows", [900, 20_000])
def test_near_copies_are_judged_on_the_rows_that_both_sites_know(rows):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(rows, 4)), columns=[*"pqrs"])
    known = {"a": np.ones(rows, bool), "b": random.random(rows) < 0.3, "c": random.random(rows) < 0.7}
    # It is rare in the population, and balanced among the rows that b knows.
    table["flag"] = known["b"] & (table.s > 0)
    table = table.assign(y=table.p + table.q > 0, cube=table.p**3, minus=-table.p, twice=2 * table.r, mark=~table.flag)
    columns = {"a": ["p", "q", "flag"], "b": ["cube", "r", "twice", "mark"], "c": ["minus"]}
    result = submit(files_of(table, "a", known, columns), Rank(label="y", top=99, holdout=0, copies=True))
    groups = {group.feature: set(group.copies) for group in result.groups}
    families = [{"a.p", "b.cube", "c.minus"}, {"b.r", "b.twice"}, {"a.flag", "b.mark"}]
    assert groups == {name: family - {name} for family in families for name in family}


@pytest.mark.parametrize("coverage", [1, 0.4])
@pytest.mark.parametrize("leak", ["missing", "missing text", "rare class", "many classes", "number", "zero", "wide"])
def test_a_leak_is_flagged_at_a_site_without_the_label(leak, coverage):
    random = np.random.default_rng(0)
    hidden, noise = random.normal(size=(2, 20_000))
    y, x = {
        "missing": (hidden > 0, np.where(hidden > 0, np.nan, noise)),
        "missing text": (hidden > 0, np.where(hidden > 0, "", np.where(noise > 0, "a", "b"))),
        "rare class": (hidden > 2.7, hidden),
        "many classes": ([f"c{k:02}" for k in np.argsort(np.argsort(hidden)) // 500], hidden),
        "zero": (np.digitize(hidden, [0, 1.8]), np.where(hidden > 1.8, 0, noise)),
        "wide": (hidden > 0, [f"{a}x{b}" for a, b in zip(hidden > 0, random.integers(300, size=20_000), strict=True)]),
    }.get(leak, (hidden, np.exp(hidden)))
    partner = pd.DataFrame({"x": x, "honest": hidden + 2 * noise})[random.random(20_000) < coverage]
    [flag] = submit(write({"a": pd.DataFrame({"y": y}), "b": partner}), Rank(label="y", holdout=0)).flagged
    assert flag.feature == "b.x"
    assert ("missing" in flag.reason) == (leak in ("missing", "missing text", "zero"))


def test_a_partner_that_knows_only_one_class_has_its_absence_flagged():
    table = mixed_table(0)
    [flag] = submit(write({"a": table[["y", "n0"]], "b": table[["n2"]][table.y == 1]}), Rank(label="y")).flagged
    assert (flag.feature, flag.reason) == (
        "b.(absent)",
        "whether site b knows a row explains 100% of the label's entropy",
    )


MESSY = [("titanic3.csv", "survived"), ("titanic_openml.csv", "survived"), ("hmeq.csv", "BAD"), ("bank.csv", "y")]
MESSY += [("AmesHousing.txt", "SalePrice"), ("AmesHousing.txt", "Garage Type"), ("titanic3.csv", "pclass")]


@pytest.mark.parametrize("case", slow_except(MESSY[:1], MESSY))
def test_real_files_have_the_same_leaks_wherever_the_label_is(data, case):
    name, label = case
    [file] = split(data / "messy" / name, label=label, sites=1, out="sites")
    table = pd.read_csv(file, dtype=str, keep_default_na=False).set_index("id")
    apart, together = (
        submit(write({"a": table[[label]], "b": partner}), Rank(label=label)).flagged
        for partner in (table.drop(columns=label), table)
    )
    assert {flag.feature: flag.share for flag in apart} == pytest.approx(
        {f.feature: f.share for f in together}, abs=0.03
    )
    assert apart or label != "survived"


@pytest.mark.parametrize("label", ["binary", "classes", "numeric"])
def test_splines_are_tried_only_for_a_partners_curved_effects(label):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(4000, 5)), columns=["u", "tail", "steps", "line", "noise"])
    signal = table.u**2 + table["tail"] + table.steps.round().abs() + 0.5 * table.line + random.logistic(size=4000)
    table = table.assign(tail=np.exp(2 * table["tail"]), steps=table.steps.round(), word="w", flag=table.u > 1)
    table["u"] = table.u.mask(random.random(4000) < 0.1)
    y = {"binary": signal > 2, "classes": np.digitize(signal, [1, 3]), "numeric": signal}[label]
    for federation in aligned(write({"a": pd.DataFrame({"y": y}), "b": table[:3000]}), Rank(label="y")):
        found = tables.useful_splines(federation, [feature.spline for feature in federation.features.offered])
    assert {feature.name for feature in found} == {"b.u", "b.tail", "b.steps"}


@pytest.mark.parametrize("label", ["class", "number"])
def test_the_design_effect_is_the_same_if_the_owner_of_the_groups_lacks_the_label(label):
    random = np.random.default_rng(0)
    store = random.integers(400, size=3000)
    signal = random.normal(size=400)[store] + 0.5 * random.normal(size=3000)
    table = pd.DataFrame(
        {"store": store, "x": random.normal(size=3000), "y": signal > 0 if label == "class" else signal}
    )
    apart, together = (
        submit(write({"a": table[["y", "x"]], "b": table[partner]}), Rank(label="y", group="store")).notes
        for partner in (["store"], ["store", "y"])
    )
    assert apart == together
    assert any("alike" in note for note in apart)
