"""IDs that are e-mail addresses or phone numbers. All are in domains and ranges that are reserved for examples."""

import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import phonenumbers
import pyarrow as pa
import pytest

import colonnade
from coordinator.api.jobs import Check
from coordinator.rows import overlap
from protocol import messages_pb2 as pb
from protocol.errors import ColonnadeError
from site_agent.governance.policy_files import parse_options, read_policy
from site_agent.reading import phones
from site_agent.reading.options import ParseOptions
from site_agent.reading.table import open_table
from site_agent.rows.id_forms import form_of
from tests.support.tables import opened

GB = {"id_format": "phone", "phone_region": "GB"}
ROWS = 400


def keys(cells, **parsing):
    return open_table(pa.table({"id": cells}), "id", "", ParseOptions(**parsing)).keys("id").to_pylist()


def spelt(*styles):
    return [styles[row % len(styles)].format(row) for row in range(ROWS)]


def test_an_address_is_the_same_however_it_is_written():
    cells = [
        "Ann@Example.COM",
        " mailto:ann@example.com?subject=Hi",
        "Lee, Ann <ANN@example.com>",
        "ann @ example.com;",
    ]
    cells += ["'ann@example.com'", "\u200bann@example.com\u00a0", "<MAILTO:ann@example.com>"]
    assert set(keys(cells, id_format="email")) == {"ann@example.com"}


def test_different_addresses_stay_apart_and_other_cells_are_missing():
    valid = ["a.nn@example.com", "ann+shop@example.com", "o'neil@example.org", "zoë@example.net", "ann@example.com"]
    invalid = ["none", "ann@example", "a@example.com; b@example.com", "ann lee@example.com", None]
    assert keys(valid + invalid, id_format="email") == valid + [""] * 5


@pytest.mark.parametrize(
    ("region", "expected", "cells"),
    [
        ("GB", "+447700900123", ["07700 900123", "+44 (0)7700-900123", "0044 7700 900123", "tel:+447700900123"]),
        (
            "GB",
            "+447700900123",
            ["'+447700900123", "7700900123.0", "０７７００９００１２３", "\u202a07700\u2011900123"],
        ),
        ("GB", "+447700900123", [7700900123, 447700900123]),
        ("GB", "+447700900123", [7700900123.0, 447700900123.0]),
        ("GB", "+12025550123", ["+1 202 555 0123", "12025550123", "001 202 555 0123"]),
        ("US", "+12025550123", ["(202) 555-0123", "1-202-555-0123", "202.555.0123"]),
        ("US", "+447700900123", ["011 44 7700 900123", "00447700900123", "447700900123"]),
        ("AU", "+61491570156", ["0491 570 156", "491570156", "61491570156"]),
    ],
)
def test_a_number_is_the_same_however_it_is_written(region, expected, cells):
    assert set(keys(cells, id_format="phone", phone_region=region)) == {expected}


@pytest.mark.parametrize(
    "cell", ["unknown", "0", "0000000000", "07700 900", "020 7946 0123 x4", "+999 1", "+", "0770090012A"]
)
def test_a_cell_that_is_no_number_is_a_missing_id(cell):
    assert keys(["07700 900123", cell], **GB) == ["+447700900123", ""]


def test_every_regions_example_numbers_agree_with_the_library():
    for region in sorted(phonenumbers.SUPPORTED_REGIONS):
        number = phonenumbers.example_number(region)
        cells = [phonenumbers.format_number(number, style) for style in range(4)]
        assert keys(cells, id_format="phone", phone_region=region) == cells[:1] * 4, region


def test_a_zero_that_is_part_of_the_number_is_restored():
    number = phonenumbers.example_number("IT")
    expected = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
    assert keys([number.national_number], id_format="phone", phone_region="IT") == [expected]


@pytest.mark.parametrize("seed", range(5))
def test_random_spellings_give_the_number_that_they_were_made_from_without_parsing_each(seed, monkeypatch):
    monkeypatch.setattr(phones, "_parsed", None)
    rng, cells, expected = random.Random(seed), [], []
    for _ in range(2_000):
        code, start, digits = rng.choice([("44", "7700900", 3), ("44", "2079460", 3), ("1", "20255501", 2)])
        national = start + "".join(rng.choices("0123456789", k=digits))
        prefixes = [f"+{code}", f"00{code}", code, *(["0", "", "+44(0)"] if code == "44" else [])]
        cells.append(rng.choice(prefixes) + "".join(rng.choice(["", "", " ", "-"]) + digit for digit in national))
        expected.append(f"+{code}{national}")
    assert keys(cells, **GB) == expected


def test_without_the_key_ids_are_as_written_and_the_library_is_not_imported():
    assert keys(["Ann@example.com", "07700 900123"]) == ["Ann@example.com", "07700 900123"]
    script = "import sys, colonnade, pyarrow; colonnade.inspect(pyarrow.table({'id': ['a@example.com']}), "
    script += "policy={'id_format': 'email'}); sys.exit('phonenumbers' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(colonnade.__file__).parents[1])


def test_two_rows_that_become_one_id_are_named_without_their_cells():
    table = opened("id,x\nann@example.com,1\nbo@example.com,2\nANN@example.com,3\n", id_format="email")
    with pytest.raises(ColonnadeError, match=r"e-mail addresses \(id_format\): rows 2 and 4 write the same") as error:
        table.ids("id")
    assert "example" not in str(error.value)


def test_one_part_of_a_key_can_have_a_format():
    content = "id,month\n07700 900123,Jan\n+447700900123,Feb\nnone,Jan\n"
    table = opened(content, id_format={"ID": "phone"}, phone_region="GB")
    assert table.ids("id,month").to_pylist() == ["+447700900123\x1fJan", "+447700900123\x1fFeb", ""]
    assert table.keys("id").to_pylist() == ["+447700900123", "+447700900123", ""]  # The groups of --group id.
    with pytest.raises(ColonnadeError, match=r'id_format = \{ "id" = "phone" \}'):
        opened(content, **GB).ids("id,month")


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ({"id_format": "phone"}, 'phone_region = "GB"'),
        ({"id_format": "email"}, "most IDs in column 'id' are not e-mail addresses"),
        ({"id_format": {"mobile": "phone"}}, "names no column of the ID"),
        ({"id_format": "mail"}, 'id_format must be "email", "phone" or "caseless"'),
        ({"id_format": {"id": "mail"}}, 'id_format must be "email", "phone" or "caseless"'),
        ({"phone_region": "UK"}, 'phone_region must be .* such as "GB"'),
    ],
)
def test_a_wrong_policy_is_explained(policy, words):
    with pytest.raises(ColonnadeError, match=words):
        open_table(pa.table({"id": ["07700 900123"]}), "id", "", parse_options(policy)).ids("id")


def test_inspect_counts_invalid_cells_with_a_deployed_policy():
    Path("t.csv").write_text("id,x\n07700 900123,1\nunknown,2\n,3\n7700900124,4\n")
    Path("p.toml").write_text('data="t.csv"\nid="id"\nlabels=["y"]\ncolumns=[]\nid_format="phone"\nphone_region="gb"')
    assert read_policy("p.toml").parsing.phone_region == "GB"
    column = colonnade.inspect(policy="p.toml").columns[0]
    assert (column.missing, column.distinct) == (2, 2)
    assert column.detail == "read as phone numbers, such as +447700900123; 1 invalid cell, the first in row 3"


def test_split_writes_the_standard_form():
    table = pd.DataFrame({"mobile": [7700900123, 447700900124], "y": [0, 1], "x": [1, 2]})
    [file] = colonnade.split(table, label="y", sites=1, out="out", id="mobile", policy=GB)
    assert pd.read_parquet(file).mobile.tolist() == ["+447700900123", "+447700900124"]


def summaries(*sites):
    return [pb.Opened(rows=len(ids), id_form=form_of(pa.array(ids), 5)) for ids in sites]


@pytest.mark.parametrize(
    ("a", "b", "words"),
    [
        (spelt("u{}@example.com"), spelt("u{}@example.com", "U{}@example.com"), 'set id_format = "email"'),
        (spelt("U{}@example.com", "u{}@example.com"), spelt("u{}@example.com", "U{}@example.com"), '= "email" in'),
        (spelt("+447700900{:03}"), spelt("07700 900{:03}"), 'id_format = "phone" and the country, as in phone_region'),
        (spelt("07700900{:03}", "7700900{:03}"), spelt("7700900{:03}", "07700900{:03}"), 'id_format = "phone"'),
        (spelt("ab{}", "AB{}"), spelt("AB{}", "ab{}"), 'id_format = "caseless"'),
        (spelt("U{}@example.com\x1f1"), spelt("u{}@example.com\x1f1"), 'id_format = { COLUMN = "email" }'),
    ],
)
def test_losing_a_part_of_the_matches_names_the_key(a, b, words):
    assert overlap.is_low(int(0.71 * ROWS), summaries(a, b))
    assert words in overlap.likely_cause("ab", summaries(a, b))


@pytest.mark.parametrize("style", ["u{}@example.com", "+447700900{:03}", "07700 900{:03}", "C{}", "{}"])
def test_sites_that_write_ids_in_one_way_may_simply_know_different_people(style):
    assert not overlap.is_low(int(0.71 * ROWS), summaries(spelt(style), spelt(style)))


@pytest.mark.parametrize(
    ("usual", "odd"), [("u{}@example.com", "U{}@example.com"), ("+447700900{:03}", "07700 900{:03}")]
)
def test_fewer_than_min_count_ids_do_not_show_in_the_form(usual, odd):
    def form(count):
        return summaries(spelt(odd)[:count] + spelt(usual)[count:])[0].id_form.traits

    assert form(4) == form(0) != form(5)


def test_a_job_matches_every_row_and_its_scores_join_the_analysts_table(cli):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, ROWS))
    y, national = x[0] + 2 * x[1], spelt("07700 900{:03}")
    pd.DataFrame({"id": national, "y": y, "x": x[0]}).to_csv("a.csv", index=False)
    pd.DataFrame({"id": spelt("011447700900{:03}", "447700900{:03}"), "y": y, "z": x[1]}).to_csv("b.csv", index=False)
    own = pd.DataFrame({"id": spelt("(07700) 900{:03}", "7700900{:03}"), "y": y})[::-1]
    own.to_csv("own.csv", index=False)
    sites = ["a.csv", "b.csv"]
    assert 'id_format = "phone"' in cli("train", "--label=y", sites=sites).out
    cli("train", "--label=y", "--population=shared", sites=sites).fails_with("no ID is shared", 'id_format = "phone"')

    Path("p.toml").write_text(
        '[sites.a]\nid_format="phone"\nphone_region="GB"\n[sites.b]\nid_format="phone"\nphone_region="US"'
    )
    trained = cli("train", "--label=y", "--policy=p.toml", "--out=run", "--json", sites=sites).json
    assert trained["alignment"]["shared"] == ROWS
    assert cli("predict", "run", "--truth=own.csv", "--out=standard.csv", "--json").json["labelled"] == ROWS
    assert pd.read_csv("standard.csv", dtype=str).id.tolist() == spelt("+447700900{:03}")

    assert cli("predict", "run", "--join=own.csv", "--out=joined.csv").status == 0
    joined = pd.read_csv("joined.csv", dtype={"id": str})
    assert joined.id.tolist() == own.id.tolist()
    assert joined.prediction.to_numpy() == pytest.approx(own.y.to_numpy(), abs=0.1)
    Path("other.csv").write_text("id,y\n020 7946 0123,1\n")
    cli("predict", "run", "--join=other.csv").fails_with("no ID in the table to join has a score")


def test_a_dry_run_names_the_key():
    y = np.arange(ROWS) % 2
    ids = {"a": spelt("u{}@example.com"), "b": spelt("u{}@example.com", "u{}@example.com", "U{}@example.com")}
    tables = {site: pd.DataFrame({"id": cells, "y": y, "x": y}) for site, cells in ids.items()}
    with colonnade.Simulation(tables, engine="inline") as sites:
        assert 'set id_format = "email"' in sites.submit(Check(label="y")).low_overlap
    with colonnade.Simulation(tables, engine="inline", policy={"id_format": "email"}) as sites:
        result = sites.submit(Check(label="y"))
    assert (result.shared, result.low_overlap) == (ROWS, "")
