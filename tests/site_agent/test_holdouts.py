"""Row sets by group and by date."""

import numpy as np
import pandas as pd
import pytest

from colonnade import ColonnadeError, Train
from tests.support.agents import Sites, approve_everything
from tests.support.cases import submit, write
from tests.support.recording import Recording

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame({"home": RANDOM.integers(60, size=1200), "x": RANDOM.normal(size=1200)})
TABLE["day"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(RANDOM.integers(365, size=1200), "D")
TABLE["y"] = TABLE.x * (1 + (TABLE.day >= "2025-10-01")) + RANDOM.normal(size=1200)
SITES = {"a": TABLE[["y", "x"]], "b": TABLE[["y", "home", "day"]]}


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%b %d, %Y 00:00", "parquet", "number"])
def test_a_model_trains_on_just_the_rows_before_the_cutoff(spelling):
    days = TABLE.day.mask(TABLE.index < 3)
    days = {"parquet": days, "number": days.dt.month}.get(spelling, days.dt.strftime(spelling))
    files = write(SITES | {"b": SITES["b"].assign(day=days)}, suffix="parquet" if spelling == "parquet" else "csv")
    result = submit(
        files, Train(label="y", features=["x"], date="b.day", cutoff="10" if spelling == "number" else "2025-10-01")
    )
    early = TABLE[(TABLE.day < "2025-10-01") | (TABLE.index < 3)]
    assert result.rows == len(early)
    assert result.coefficients["a.x"] == pytest.approx(np.polyfit(early.x, early.y, 1)[0])
    assert result.notes == ["Rows with no value in b.day are training rows. There are 3."]


def test_no_group_is_in_two_row_sets(cli):
    """A label that follows the group alone is easy to predict by chance rows, and impossible by new groups."""
    table = TABLE.assign(name="h" + TABLE.home.astype(str), y=RANDOM.normal(size=60)[TABLE.home])
    files = write({"a": table[["y", "name"]], "b": table[["home"]]})
    by_row, by_group = (
        cli("train", "--label=y", "--features=name", "--l2=0.001", "--json", *more, sites=files).json
        for more in ([], ["--group=home"])
    )
    assert by_row["validation"]["rmse"] < 0.01 < 0.5 < by_group["validation"]["rmse"]
    assert by_group["rows"] == table.name.isin([name.partition("=")[2] for name in by_group["coefficients"]]).sum()


def test_the_row_sets_travel_sealed_and_the_column_is_no_feature():
    recording = Recording(write(SITES), Train(label="y", date="day", cutoff="2025-10-01"))
    assert list(recording.result.coefficients) == ["a.x", "b.home"]
    sealed = np.frombuffer(recording.of("keep")[0].replies["b"].kept.row_sets.sealed["a"], np.uint8)
    assert len(sealed) == len(TABLE) + 28
    assert len(set(sealed)) > 200


def test_a_deployed_site_permits_only_the_columns_that_its_policy_lists(cli):
    sites, job = Sites(SITES), Train(label="y", features=["x"], date="day", cutoff="2025-10-01")
    with pytest.raises(ColonnadeError, match=r"no site has a column 'day'.*splits"):
        sites.run(job)
    sites.federation.write_policy("b", splits=["day"], columns=["home"])
    assert sites.run(job).coefficients == submit(sites.files, job).coefficients

    later, sent = Train(label="y", features=["x"], date="day", cutoff="2025-10-02"), len(sites.sent["a"])
    with pytest.raises(ColonnadeError, match=r"site b: .*--cutoff 2025-10-02.*approve"):
        sites.run(later)
    assert len(sites.sent["a"]) == sent + 4  # It has heard nothing of the new sets.
    assert f"differ by {(TABLE.day == '2025-10-01').sum()} training" in approve_everything(cli, "b")
    with pytest.raises(ColonnadeError, match="site a: "):
        sites.run(later)
    approve_everything(cli, "a")
    assert sites.run(later).rows == (TABLE.day < "2025-10-02").sum()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--date=day"], "go together"),
        (["--date=day", "--cutoff=01/10/2025"], "such as 2026-01-31"),
        (["--date=day", "--cutoff=2025"], "holds dates"),
        (["--date=home", "--cutoff=2025-10-01"], "holds numbers"),
        (["--date=day", "--cutoff=2031-01-01"], "--cutoff 2031-01-01 leaves fewer"),
        (["--group=nowhere"], "no site has a column 'nowhere'"),
        (["--group=y"], "cannot be the label"),
        (["--group=id"], "write a.id or b.id"),
        (["--group=home", "--holdout=0"], "holds nothing out"),
    ],
)
def test_a_mistaken_holdout_is_explained(cli, options, words):
    cli("rank", "--label=y", *options, sites=write(SITES)).fails_with(words)


def test_the_column_that_decides_the_holdout_is_left_out_of_a_baseline(cli):
    result = cli("run", "--label=y", "--group=home", "--baseline=b.home,x", "--json", sites=write(SITES)).json
    assert result["baseline"]["features"] == ["a.x"]
    assert "home decides the holdout" in result["notes"][0]
