"""Which policies are accepted, and what is said about the others."""

import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from protocol.errors import ColonnadeError
from site_agent.governance.policy import Policy, Rules
from site_agent.governance.policy_files import read_policy, simulation_keys, with_keys
from site_agent.governance.policy_schema import ParseKeys, RuleKeys
from site_agent.reading.options import ParseOptions

DEPLOYED = {"data": '"t.csv"', "id": '"id"', "labels": '["y"]', "columns": '["*"]'}


def deployed(**changes):
    Path("p.toml").write_text("\n".join(f"{key} = {value}" for key, value in (DEPLOYED | changes).items() if value))
    return read_policy("p.toml")


def test_every_rule_and_parse_option_is_a_key():
    assert {field.name for field in fields(Rules)} == {*RuleKeys.__annotations__}
    assert {field.name for field in fields(ParseOptions)} == {*ParseKeys.__annotations__, "sole_sheet"}


def test_a_sites_own_section_overrides_the_common_keys():
    policy = {"min_rows": 40, "decimal": ",", "sites": {"A": {"min_rows": 50, "workers": 2}}}
    a, b = (with_keys(Policy(Path(), "id", []), simulation_keys(policy, site, ["a", "b"])) for site in "ab")
    assert (a.rules, a.parsing, a.workers) == (Rules(min_rows=50), ParseOptions(decimal=","), 2)
    assert (b.rules, b.parsing, b.workers) == (Rules(min_rows=40), ParseOptions(decimal=","), None)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"Min_Row": 3}, "the policy has an unknown key 'Min_Row'; did you mean 'min_rows'?"),
        ({"sole_sheet": True}, "the policy has an unknown key 'sole_sheet'"),
        ({"sites": {"a": {"txt": []}}}, "[sites.a] of the policy has an unknown key 'txt'; did you mean 'text'?"),
        ({"sites": {"a": {"min_rows": 0}}}, "in [sites.a] of the policy, min_rows must be a whole number, 1 or more"),
        ({"sites": {"a": 1}}, "a must be a section in square brackets"),
        ({"sites": ["a"]}, "in the policy, sites must be a section in square brackets"),
        ({"sites": {1: {}}}, "the key 1 must be text"),
        ({1: 1}, "the key 1 must be text"),
        *(({"min_rows": value}, "min_rows must be a whole number") for value in (True, 3.0, "3", None)),
        *(({"day_first": value}, "day_first must be true or false") for value in (1, "true")),
        *(({"missing": value}, "missing must be a list of strings") for value in ("NA", [-9999])),
        *(({"encoding": value}, "must be the name of an encoding") for value in ("klingon", "hex", "a\0", 8)),
        *(({"date_format": value}, "must be a format with a year") for value in ("%d/%m", "%Y%Y", "%Y%Q", 8)),
        ({"decimal": ";"}, 'decimal must be "." or ","'),
        ({"skip_rows": -1}, "skip_rows must be a whole number, 0 or more"),
        ({"workers": 1025}, "workers must be a whole number from 1 to 1024"),
    ],
)
def test_a_mistake_is_one_line_that_names_the_key(policy, message):
    with pytest.raises(ColonnadeError) as refusal:
        simulation_keys(policy)
    assert message in str(refusal.value)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        *(({"id": value}, "id must be a name or a list of names") for value in ("[]", '" "', "[1]", "1")),
        *(({"data": value}, "data must be text in quotes") for value in ('""', '" \\t"', '"a\\u0000"')),
        ({"id": None}, "lacks id; add it, as a name or a list of names"),
        ({"sites": "{}"}, "unknown key 'sites'"),
    ],
)
def test_a_deployed_site_needs_usable_names(changes, message):
    with pytest.raises(ColonnadeError, match=message):
        deployed(**changes)


def test_a_deployed_policy_takes_a_composite_id_and_parse_options():
    policy = deployed(id='["customer", "month"]', skip_rows="2", workers="3")
    assert (policy.id, policy.parsing.skip_rows, policy.workers) == ("customer,month", 2, 3)


def test_a_simulation_without_a_policy_does_not_import_pydantic():
    Path("a.csv").write_text("id,x,y\n" + "".join(f"{k},{k % 7},{k % 2}\n" for k in range(400)))
    script = (
        "import sys, colonnade; colonnade.Simulation(['a.csv'], engine='inline').rank(label='y');"
        "sys.exit('pydantic' in sys.modules)"
    )
    subprocess.run([sys.executable, "-P", "-c", script], check=True)
