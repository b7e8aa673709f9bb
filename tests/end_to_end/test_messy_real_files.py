"""Real, untidy exports go through the whole pipeline."""

import pandas as pd
import pytest


def test_the_two_exports_of_the_titanic_table_give_one_result(data, cli):
    results = []
    for name in ("titanic3", "titanic_openml"):
        files = cli("split", data / f"messy/{name}.csv", "--label=survived", "--sites=3", "--out", name, "--json")
        results.append(cli("rank", "--label=survived", "--json", sites=files.json["sites"]).json)
    assert results[0]["ranking"] == results[1]["ranking"]
    assert results[0]["alignment"]["shared"] == 1309


@pytest.mark.parametrize(("name", "label"), [("AmesHousing.txt", "SalePrice"), ("bank.csv", "y"), ("hmeq.csv", "BAD")])
def test_messy_real_files_go_through_split_and_run(data, cli, name, label):
    files = cli("split", data / "messy" / name, "--label", label, "--sites=3", "--out=sites", "--json").json["sites"]
    result = cli("run", "--label", label, "--top=15", "--json", sites=files).json
    table = pd.read_csv(data / "messy" / name, sep=None, engine="python")
    assert result["alignment"]["shared"] == len(table)
    assert result["test"]["auc"] > 0.75 if label != "SalePrice" else result["test"]["rmse"] < table[label].std() / 2
