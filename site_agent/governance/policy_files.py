"""Reads a policy from a TOML file or a dict. The schemas are imported late, so that only a policy loads pydantic."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from protocol.errors import ColonnadeError
from protocol.host.settings import read_toml
from site_agent.governance.policy import Policy, Rules
from site_agent.reading.options import ParseOptions

Settings = str | os.PathLike[str] | Mapping[str, Any]
"""The path of a policy file, or a dict with the same keys."""


def read_policy(file: str | os.PathLike[str]) -> Policy:
    """Read a deployed site's policy. The site offers only the columns named there."""
    from protocol.host.schema import validate
    from site_agent.governance.policy_schema import DeployedKeys

    # The folder is resolved so that a site has the same `edition` from whichever directory it is started.
    folder, title = Path(file).parent.resolve(), f"the policy {file}"
    keys = validate(DeployedKeys, _current(read_toml(Path(file), title), title), title)
    if not keys["labels"]:
        raise ColonnadeError(f"{title} permits no label, so no job could run; name one, even if other sites hold it")
    state = folder / keys.get("state", f"{Path(file).stem}.state")
    policy = Policy(
        folder / keys["data"],
        id_of(keys["id"]),
        keys["labels"],
        keys["columns"],
        splits=keys.get("splits", ()),
        new_rows=folder / keys["new_rows"] if "new_rows" in keys else None,
        state=state,
        models=state / "models",
        scratch=state / "scratch",
        cluster=keys.get("cluster"),
    )
    return with_keys(policy, keys)


def simulation_keys(policy: Settings | None, site: str = "", sites: Collection[str] | None = None) -> dict[str, Any]:
    """Return the keys of a simulation's policy that apply to `site`: the top-level ones, then those of [sites.NAME].

    If `sites` lists all the sites, a section for any other is refused, since its thresholds would protect nobody.
    """
    if policy is None:
        return {}
    from protocol.host.schema import validate
    from site_agent.governance.policy_schema import SimulationKeys

    title = "the policy" if isinstance(policy, Mapping) else f"the policy {policy}"
    given = policy if isinstance(policy, Mapping) else read_toml(Path(policy), title)
    keys: dict[str, Any] = dict(validate(SimulationKeys, _current(given, title), title))
    sections = keys.pop("sites", {})
    if sites is not None and (unknown := [name for name in sections if not _sites_named(name, sites)]):
        raise ColonnadeError(
            f"{title} has a section [sites.{unknown[0]}], and the sites are {', '.join(sites)}; "
            "correct its name, or remove it"
        )
    for name in sorted(sections, key=lambda name: name == site):  # An exact match comes last, so that it wins.
        if site in _sites_named(name, sites or [site]):
            keys |= sections[name]
    return keys


def with_keys(policy: Policy, keys: Mapping[str, Any]) -> Policy:
    """Return `policy` with the rules, the parse options and the workers that validated `keys` give."""
    rules, parsing = Rules(**_fields_of(Rules, keys)), ParseOptions(**_fields_of(ParseOptions, keys))
    return replace(policy, rules=rules, parsing=parsing, workers=keys.get("workers"))


def parse_options(policy: Settings | None, site: str = "") -> ParseOptions:
    """Return the parse options in a simulation's policy."""
    return ParseOptions(**_fields_of(ParseOptions, simulation_keys(policy, site)))


def overridden(parsing: ParseOptions, header: Sequence[str], **options: Any) -> ParseOptions:
    """Return `parsing` with a command's options in place of its own. An option that was not given is None or empty."""
    if given := {key: value for key, value in options.items() if value is not None}:
        from protocol.host.schema import validate
        from site_agent.governance.policy_schema import ParseKeys

        validate(ParseKeys, given, "the options")
    return replace(parsing, header=header or parsing.header, **given)


def id_of(columns: str | int | Sequence[str | int]) -> str:
    """Return one or more ID columns in the form of `Policy.id`."""
    return str(columns) if isinstance(columns, str | int) else ",".join(map(str, columns))


def _current(keys: Mapping[str, Any], title: str) -> Mapping[str, Any]:
    """Refuse the key of 0.1.0 that has gone, with the upgrade step."""
    sections = keys["sites"].values() if isinstance(keys.get("sites"), Mapping) else ()
    if any(isinstance(each, Mapping) and "share_labels" in each for each in (keys, *sections)):
        raise ColonnadeError(
            f"{title} has the key share_labels, but a label now never leaves its site; delete that line"
        )
    return keys


def _fields_of(kind: type[Rules | ParseOptions], keys: Mapping[str, Any]) -> dict[str, Any]:
    return {field.name: keys[field.name] for field in fields(kind) if field.name in keys}


def _sites_named(section: str, sites: Collection[str]) -> list[str]:
    """Return the site with exactly the section's name or, if there is none, those that match it in any letter case."""
    return [section] if section in sites else [site for site in sites if site.casefold() == section.casefold()]
