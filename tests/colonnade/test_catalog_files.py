"""Catalog files, units, and mistakes in them."""

from pathlib import Path

import pandas as pd
import pytest

import colonnade


@pytest.fixture
def select(cli):
    def run(rows, *options):
        Path("catalog.csv").write_text(rows)
        return cli("select", "--catalog=catalog.csv", *options)

    return run


@pytest.mark.parametrize(
    ("header", "costs", "capacity", "used"),
    [
        ("disk", ["1.5TB", "500 GB", "1 B"], "disk=2TB", 2e12),
        ("disk", ["1.5e12", "5e11", "1"], "DISK=2 tb", 2e12),
        ("disk", ["1GiB", "1024MiB", "1kB"], "disk=2GiB", 2**31),
        ("disk (GB)", ["1500", "0.5TB", "0.001"], "disk=2TB", 2000),
        ("disk_gb", ["1500", "500", "1"], "disk_gb=2000", 2000),
        ("latency", ["0.1s", "200ms", "1ns"], "latency=300ms", 0.3),
        ("latency_ms", ["100", "200", "1"], "latency_ms=0.3s", 300),
        ("traffic", ["1GB/s", "500MB/s", "1B/s"], "traffic=1.5GB/s", 1.5e9),
        ("money", ['"$1,500"', "$500", "$0.01"], "money=$2k", 2000),
    ],
)
def test_costs_and_capacities_take_units(select, header, costs, capacity, used):
    rows = "".join(f"f{k},{3 - k},{cost}\n" for k, cost in enumerate(costs))
    result = select(f"feature,gain,{header}\n{rows}", "--capacity", capacity, "--json").json
    assert (result["gain"], result["usage"], result["capacities"]) == (5, {header: used}, {header: used})


def test_a_spreadsheets_catalog_reads_like_a_clean_one(select, cli):
    clean = "feature,variant,gain,disk,excluded,note\na,full,0.5,1.5GB,,big\na,zstd,0.4,0.5GB,,\nb,,9,0,yes,2 of 3\n"
    saved = "Our plan;;;;;\nFeature;Variant;Gain;disk;Excluded;note\n"
    saved += "a;full;0,5;1,5 GB;;big\n;;;;;\na;zstd;0,4;0,5 GB;no;\nb;;9;0;x;\n"
    expected = select(clean, "--capacity=disk=1GB", "--json").json
    assert [(row["feature"], row["variant"]) for row in expected["selected"]] == [("a", "zstd")]
    pd.read_csv("catalog.csv").to_parquet("catalog.parquet")
    assert cli("select", "--catalog=catalog.parquet", "--capacity=disk=1GB", "--json").json == expected
    assert select(saved, "--capacity=disk=1GB", "--json").json == expected
    assert "500 MB" in select(clean, "--capacity=disk=1GB").out


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        ("feature,gain,disk\na,1,1", "ram=1", ["unknown resource 'ram'", "disk"]),
        ("feature,gain,disk\na,1,1\nb,1,-1", "disk=1", ["row 2", "'b'", "'disk'", "0 or more"]),
        ("feature,gain,disk\na,1,1GB\nb,1,-1GB", "disk=1", ["row 2", "'b'", "0 or more"]),
        ("feature,gain,disk\na,1,1\nb,1,", "disk=1", ["row 2", "'b' has no 'disk' cost"]),
        ("feature,gain,disk\na,1,1\nb,1,1\na,2,1", "disk=1", ["row 3", "'a' repeats row 1"]),
        ("feature,gain,disk,requires\na,1,1,z", "disk=1", ["row 1", "'a' requires", "'z'"]),
        ("feature,gain,disk,required\na,1,1,perhaps", "disk=1", ["row 1", "'perhaps'", "yes or no"]),
        ("feature,gain,disk\na,high,1\nb,1,1", "disk=1", ["row 1", "'gain'", "'high'"]),
        ("feature,gain,disk\na,1,1\nb,1,free", "disk=1", ["row 2", "'disk'", "'free'"]),
        ("feature,gain,disk\na,1,1GB\nb,1,2XB", "disk=1", ["row 2", "'2XB'", "unit"]),
        ("feature,gain,disk\na,1,1GB\nb,1,2", "disk=1TB", ["row 2", "without a unit"]),
        ("feature,gain,disk\na,1,1GB\nb,1,2ms", "disk=1TB", ["row 2", "units of B"]),
        ("feature,gain,disk\na,1,1GB", "disk=5ms", ["capacity of 'disk'", "units of B"]),
        ("feature,gain,disk\na,1,900", "disk=2TB", ["only one side has a unit", "disk (GB)"]),
        ("feature,gain,disk\na,1,900GB", "disk=2000", ["only one side has a unit"]),
        ("feature,gain,net\na,1,9MB/s", "net=200Mb/s", ["not '200Mb/s'"]),
        ("feature,gain,disk\na,1,9GB", "disk=1TB --price=disk=20", ["20/TB"]),
        ("feature,gain,disk,exclude\na,1,1,yes", "disk=1", ["'exclude' is nearly 'excluded'"]),
        ("feature,Gain (AUC),disk\na,1,1", "disk=1", ["nearly 'gain'"]),
        ("feature,gain,disk,quantise\na,1,1,0.5", "disk=1", ["row 1", "whole number of bits"]),
        ("feature,gain,disk\na,1e308,0\nb,1e308,0", "disk=1", ["row 1", "finite"]),
        ("feature,disk\na,1", "disk=1", ["row 1", "'a' has no gain", "--site"]),
        ("feature,gain,disk\n,1,1", "disk=1", ["row 1", "no feature"]),
        ("name,gain,disk\na,1,1", "disk=1", ["'feature'"]),
        ("feature,gain,disk\na,1,1", "disk=lots", ["NAME=AMOUNT"]),
        ("feature,gain,disk\na,1,1", "disk=1,5", ["finite number", "'1,5'"]),
        ("feature,gain,disk\na,1,1", "disk=1e999", ["finite"]),
        ("feature,gain,disk\nage,1,1", "disk=1 --why=aeg", ["unknown feature", "'age'"]),
        ("feature,gain,disk\na,1,1", "disk=1 --curve=disk=5:1", ["--curve", "FROM below TO"]),
        ("feature,gain,disk\na,1,1", "disk=1 --trade=disk", ["--trade takes two"]),
        ("feature,gain,disk\na,1,1", "disk=1 --target=1", ["--least"]),
        ("feature,gain,disk\na,1,1", "disk=1 --price=disk=0", ["above 0"]),
        ("feature,gain,disk,ram\na,1,1,1", "disk=1 --price=ram=1", ["'ram' has a price but no limit"]),
        ("feature,gain,disk\na,1,1", "disk=1 --chart=plan.doc", [".svg"]),
        ("feature,gain,disk\na,1,1", "disk=1 --chart=absent/plan.svg", ["cannot be written"]),
    ],
)
def test_a_mistake_gets_one_line_with_its_row(select, rows, options, words):
    select(rows, "--capacity", *options.split()).fails_with(*words)


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        ("a,,1,4TB,0,yes,\nb,,1,3TB,0,TRUE,", "disk=5TB", "need 7 TB of 'disk', which is 2 TB above"),
        ("a,,1,1,0,yes,fee\nfee,,0,9,0,,", "disk=5", "need 10 of 'disk', which is 5 above"),
        ("a,p,1,9,1,yes,\na,q,1,1,8,,", "disk=5 --capacity=ram=5", "8 of 'ram' to stay within disk, which is 3 above"),
        ("a,,1,1,0,yes,fee\nfee,,0,1,0,,", "disk=5 --exclude=fee", "'a' is excluded or needs something"),
        ("a,,1,1,0,,\nb,,2,1,9,,", "ram=5 --least=disk --target=2.5", "gains 1, which is 1.5 short"),
    ],
)
def test_an_impossible_request_names_the_resource_and_the_shortfall(select, rows, options, words):
    select(f"feature,variant,gain,disk,ram,required,requires\n{rows}", "--capacity", *options.split()).fails_with(words)


def test_a_last_row_of_totals_is_no_feature():
    for total, names in ((5, ["a", "b"]), (1, ["a", "b", "Total"])):
        Path("costs.csv").write_text(f"feature,gain,cost\na,1,2 EUR\nb,1,3 EUR\nTotal,2,{total} EUR\n")
        assert [row.feature for row in colonnade.read_catalog("costs.csv")] == names
