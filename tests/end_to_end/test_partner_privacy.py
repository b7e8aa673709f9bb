"""What a curious site can get from all that it is sent, and what partial partners let the coordinator read.

As in test_privacy.py, each probe must find nothing as things are, and must find the leak when its protection is off.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.optimize import linprog

from colonnade import ColonnadeError, Predict, Run, Train
from coordinator.linear import screening
from coordinator.rows import labels, matching
from coordinator.sites import Sites
from protocol.aggregates import gradients, ids
from protocol.crypto import ring, shuffles
from site_agent.rows import alignment
from tests.support.cases import row_sets, write
from tests.support.marks import slow_except
from tests.support.recording import Overheard, byte_fields, rank_correlations

SITES = "bureau", "lender", "telco"
PARTNERS = "bureau", "telco"
LEAST_SQUARES = Train(label="y", loss="squared", holdout=0, l2=0.01)


def people(rows, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 4)), [f"c{k:05d}" for k in range(rows)], [*"pqrs"])
    return table.assign(y=1.0 * (table.p + table.q - table.r + random.logistic(size=rows) > 1))


class Book:
    """A lender with the label, and partners that know about 70% and 45% of its customers, and some strangers.

    Whom a partner knows has nothing to do with the label, so nothing that it is entitled to correlates with that.
    """

    def __init__(self, folder=Path(), job=Train, population=None):
        everyone, draws = people(2000), np.random.default_rng(1).random((3, 2000))
        self.tables = {
            "bureau": everyone.loc[draws[0] < 0.7, ["q", "s"]],
            "lender": everyone.loc[draws[1] < 0.8, ["y", "p"]],
            "telco": everyone.loc[draws[2] < 0.45, ["r"]],
        }
        files, models = write(self.tables, folder), folder / "models"
        self.training = Overheard(files, job(label="y", population=population), models=models)
        model = getattr(self.training.result, "model", self.training.result)
        self.prediction = Overheard(files, Predict(model=model.name), models=models)

    def received(self, site):
        """Every field sent to a site in training, read as each kind of number, and its shares once unshuffled."""
        for exchange in self.training.exchanges:
            for field in byte_fields(exchange.requests.get(site, ())):
                octets = np.frombuffer(field, np.uint8)
                yield np.unpackbits(octets)
                yield from (octets[: len(octets) // t.itemsize * t.itemsize].view(t) for t in map(np.dtype, "BIqd"))
        for share in self.training.shares[SITES.index(site)]:
            yield from (share, abs(share.astype(float)))

    def orders(self, site):
        """Every list of people that a vector sent to the site might be about."""
        own, in_job = self.training.places(site), self.training.row_sets("lender")
        lists = [self.training.hashed(site), own.index, own.sort_index().index, own.sort_values().index]
        return [*lists, *in_job, np.concatenate(in_job), *(each[np.isin(each, own.index)] for each in in_job)]

    def receives_a_correlate(self, site, secret):
        """`secret` has a value for each of the lender's customers."""
        readings = list(self.received(site))
        for order in self.orders(site):
            rows, values = len(order), secret.reindex(order).to_numpy(float)
            fitting = [r for r in readings if len(r) >= rows and len(r) % rows < 8]
            vectors = np.vstack([r[: len(r) // rows * rows].reshape(-1, rows) for r in fitting] or [np.zeros(rows)])
            there = ~np.isnan(values)
            if abs(rank_correlations(vectors[:, there], values[None, there])).max() > 6.5 / there.sum() ** 0.5:
                return True
        return False


def a_partner_gets_a_correlate_of_the_labels(book):
    return any(book.receives_a_correlate(site, book.tables["lender"].y) for site in PARTNERS)


def the_lender_can_tell_whom_a_partner_knows(book):
    customers = book.tables["lender"].index.to_series()
    return any(book.receives_a_correlate("lender", customers.isin(book.tables[site].index)) for site in PARTNERS)


def places_follow_the_ids(recording, ends):
    """A partner can work out where any ID falls by its text, its public hash and its keyed hash.

    If its places followed one of those, a gap between two of them would tell it about the IDs in between.
    """
    for site in PARTNERS:
        places = recording.places(site)
        names = places.index.to_numpy(str)
        orders = np.array([names.argsort().argsort(), ids.uniform("row set", pa.array(names)), np.arange(len(names))])
        for start, end in zip([0, *ends], ends, strict=False):
            rows = places.between(start, end - 1).to_numpy()
            if abs(rank_correlations([places[rows].to_numpy()], orders[:, rows])).max() > 6.5 / rows.sum() ** 0.5:
                return True
    return False


def a_partner_can_place_an_id_in_training(book):
    return places_follow_the_ids(book.training, np.cumsum([len(each) for each in book.training.row_sets("lender")]))


def a_partner_can_place_an_id_in_prediction(book):
    return places_follow_the_ids(book.prediction, [len(book.tables["lender"])])


def a_partner_is_sent_an_id_or_its_hash(book):
    """It has the key, so a hash is as good as the ID."""
    for recording in (book.training, book.prediction):
        reply = (recording.of("open") or recording.of("recall"))[0].replies["lender"]
        hashes = reply.opened.id_hashes or reply.recalled.rows.id_hashes
        guesses = [hashes[k : k + 8] for k in range(0, 1600, 16)] + [*map(str.encode, recording.hashed("lender")[:100])]
        requests = (each.requests[site] for each in recording.exchanges for site in PARTNERS if site in each.requests)
        sent = b"".join(request.SerializeToString() for request in requests)
        if any(guess in sent for guess in guesses):
            return True
    return False


def whole_weights_for_the_bureau(weights, sites):
    whole = ring.quantise(weights, len(weights))
    return [whole.tobytes(), *[bytes(whole.nbytes)] * (sites - 1)]


def ordered_by_label(sets, held):
    return np.lexsort((held.values, sets.codes)).argsort()


def in_order(key, count, length):
    return np.tile(np.arange(length, dtype=np.uint32), (count, 1))


def passing_on_the_hashes(sites, requests):
    """As if each partner were left to find its own rows among the lender's."""
    for request in requests.values():
        if request.keep.places:
            request.keep.row_sets.sealed["lender"] = sites.lenders_hashes
    replies = ask(sites, requests)
    if (reply := replies.get(SITES.index("lender"))) and reply.HasField("opened"):
        sites.lenders_hashes = reply.opened.id_hashes
    return replies


ask = Sites.ask
SWITCHES = {
    "shares": (gradients, "deal", whole_weights_for_the_bureau),
    "an order apart from the labels": (alignment, "secret_places", ordered_by_label),
    "shuffles": (shuffles, "permutations", in_order),
    "matching at the coordinator": (Sites, "ask", passing_on_the_hashes),
}
PROBES = [
    (a_partner_gets_a_correlate_of_the_labels, "shares"),
    (a_partner_gets_a_correlate_of_the_labels, "an order apart from the labels"),
    (a_partner_can_place_an_id_in_training, "shuffles"),
    (a_partner_can_place_an_id_in_prediction, "shuffles"),
    (a_partner_is_sent_an_id_or_its_hash, "matching at the coordinator"),
]


@pytest.fixture(scope="module", params=[Train, Run])
def book(request, tmp_path_factory):
    return Book(tmp_path_factory.mktemp("book"), request.param)


@pytest.mark.parametrize("probe", [*dict.fromkeys(p for p, _ in PROBES), the_lender_can_tell_whom_a_partner_knows])
def test_no_site_finds_a_leak(book, probe):
    assert not probe(book)


@pytest.mark.parametrize(("probe", "protection"), PROBES)
def test_each_probe_finds_the_leak_when_its_protection_is_off(probe, protection, monkeypatch):
    monkeypatch.setattr(*SWITCHES[protection])
    assert probe(Book())


def test_on_shared_rows_the_lender_can_tell_whom_the_partners_know():
    assert the_lender_can_tell_whom_a_partner_knows(Book(population="shared"))


def test_only_the_lender_is_told_the_column_caps_which_count_its_labels(book):
    for exchange in book.training.of("encode"):
        assert [site for site, request in exchange.requests.items() if request.encode.label_caps] == ["lender"]


def test_a_partner_cannot_try_held_out_labels_against_its_places():
    """Three positives in 34 validation rows would take a few thousand tries."""
    table = people(300)
    flipped = table.assign(y=table.y.where(row_sets(table) == "training", 1 - table.y))
    first, second = (
        Overheard(write({"lender": each[["y", "p"]], "bureau": each[["q"]]}), Train(label="y", loss="squared"))
        for each in (table, flipped)
    )
    assert first.places("bureau").to_dict() == second.places("bureau").to_dict()


def a_record_can_be_read(tables, person):
    """The probe is told which combination of the model columns comes nearest to being that person alone."""
    recording = Overheard(write(tables), LEAST_SQUARES)
    designs = [recording.designs[site] for site in sorted(recording.designs)]
    matrix = np.vstack([*(each.columns for each in designs), *(d.targets for d in designs if d.targets is not None)])
    alone = recording.row_sets("lender")[0] == person
    combination = np.linalg.lstsq(matrix.T, alone - alone.mean(), rcond=1e-9)[0]
    # Its products with the columns are the person's record, diluted by other rows unless its sum of squares is 1.
    return len(alone) * combination @ recording.cross_products("lender", len(alone))[0] @ combination > 0.8


# The rows that the bureau and the telco know, of 400. Row 200 stands out.
EVERYONE = np.arange(400)
ONE_ROW_APART = {
    "one partner lacks it": (EVERYONE != 200, EVERYONE >= 0),
    "only one of two partners knows it": (EVERYONE <= 200, EVERYONE < 200),
    "only one of two partners lacks it": ((EVERYONE >= 100) & (EVERYONE != 200), EVERYONE >= 100),
    "neither partner knows it": (EVERYONE < 200, EVERYONE > 200),
    "both partners know it": (EVERYONE <= 200, EVERYONE >= 200),
}


@pytest.mark.parametrize("protected", [True, False])
@pytest.mark.parametrize("pattern", ONE_ROW_APART)
def test_a_row_that_stands_out_by_who_knows_it_cannot_be_read(pattern, protected, monkeypatch):
    if not protected:
        monkeypatch.setattr(matching, "without_rare_patterns", lambda known, fewest: known)
    table, (bureau, telco) = people(400), ONE_ROW_APART[pattern]
    tables = {"bureau": table.loc[bureau, ["q"]], "lender": table[["y", "p"]], "telco": table.loc[telco, ["r"]]}
    assert a_record_can_be_read(tables, table.index[200]) != protected


@pytest.mark.parametrize("protected", [True, False])
@pytest.mark.parametrize("other", ["lender", "telco"])
def test_a_flag_at_two_sites_does_not_show_the_one_flagged_row_that_only_one_knows(other, protected, monkeypatch):
    if not protected:
        monkeypatch.setattr(screening, "find_near_copies", lambda *_: [])
    table = people(400).assign(flag=EVERYONE % 20 == 3)
    tables = {
        "bureau": table[["q", "flag"]][10:],
        "lender": table[["y", "p"]],
        "telco": table[["r"]][EVERYONE // 10 != 1],
    }
    tables[other] = tables[other].assign(flag=table.flag[tables[other].index])
    assert a_record_can_be_read(tables, table.index[3]) != protected


def test_of_two_copies_the_model_keeps_the_one_that_knows_more_rows():
    table = people(400)
    recording = Overheard(write({"bureau": table[["p", "q"]][100:], "lender": table[["y", "p"]]}), LEAST_SQUARES)
    assert any("bureau.p" in note and "Left out" in note for note in recording.result.notes)


def test_no_range_of_rows_is_compared_in_which_a_partner_knows_only_a_few():
    """The products of one row's signs would show which of its flags equal each other, and the label."""
    table = people(8000)
    recording = Overheard(write({"bureau": table[["y", "q"]][:40], "lender": table[["y", "p"]]}), LEAST_SQUARES)
    places = recording.places("bureau")
    assert 0 < (places < 512).sum() < 5
    ranges = [exchange.requests["bureau"].count_agreements for exchange in recording.of("count_agreements")]
    assert not any(0 < places.between(each.start, each.stop - 1).sum() < 5 for each in ranges)


def positives_found(seed, columns, loss):
    """Of 150 in 1,500 rows, by a linear program on the partner's first gradient, which is a set of label sums."""
    random, table = np.random.default_rng(seed), people(1500, seed)
    table["y"] = 1.0 * (random.permutation(1500) < 150)
    own = pd.DataFrame(random.normal(size=(1500, columns)), table.index).add_prefix("x")
    files = write({"bureau": own, "lender": table[["y", "p"]]}, suffix="parquet")
    recording = Overheard(files, Train(label="y", loss=loss, holdout=0, l2=1))
    gradient = np.frombuffer(recording.of("solve")[0].requests["bureau"].solve.blocks[0].correlations)
    matrix, truth = recording.designs[0].columns, table.y[recording.row_sets("lender")[0]].to_numpy()
    sums = 1500 * gradient * (truth.std() if loss == "squared" else 1)
    assert sums == pytest.approx(matrix @ truth, abs=0.01)
    # The further unknowns take up the noise of fixed-point arithmetic.
    equations = np.hstack([[*matrix, np.ones(1500)], np.eye(columns + 1)])
    bounds = [(0, 1)] * 1500 + [(-0.01, 0.01)] * (columns + 1)
    solution = linprog(np.zeros(len(bounds)), A_eq=equations, b_eq=[*sums, 150], bounds=bounds, method="highs-ipm")
    guesses = np.lexsort((random.random(1500), -solution.x[:1500]))[:150]
    return int(truth[guesses].sum())


@pytest.mark.parametrize("loss", slow_except(["squared"], ["squared", "logistic"]))
def test_within_the_cap_a_partners_gradient_shows_at_most_a_quarter_of_the_positives(loss):
    with pytest.raises(ColonnadeError, match="lacks the label and so may have 50"):
        positives_found(0, 51, loss)
    assert np.mean([positives_found(seed, 50, loss) for seed in range(5)]) <= 150 / 4


@pytest.mark.slow
def test_without_the_cap_it_shows_most_of_them(monkeypatch):
    monkeypatch.setattr(labels, "_rarer_rows", lambda statistics, means, rows: rows)
    assert positives_found(0, 450, "logistic") > 0.9 * 150
