"""The keys of a policy file, and the values that each accepts. Importing this module imports pydantic.

The meaning and the default of a key are with the field of the same name in `Policy`, `Rules` or `ParseOptions`.
"""

import re
from datetime import UTC, datetime
from typing import Annotated, Literal, Required

from pydantic import AfterValidator, Field
from typing_extensions import TypedDict

from protocol.host.schema import Count, Strings, Switch, Text
from site_agent.reading.options import IdFormat


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError as error:
        raise ValueError("not a text encoding") from error
    return name


def _format_with_year(date_format: str) -> str:
    try:
        parsed = datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(date_format), date_format)
    except re.error as error:
        raise ValueError("a code is repeated") from error
    if parsed.year != 2001:
        raise ValueError("no year")
    return date_format


def _known_region(region: str) -> str:
    import phonenumbers

    if region.upper() not in phonenumbers.SUPPORTED_REGIONS:
        raise ValueError("not a region")
    return region.upper()


class RuleKeys(TypedDict, total=False):
    min_rows: Count
    min_count: Count
    rows_per_column: Count
    approve_refreshes: Switch


class ParseKeys(TypedDict, total=False):
    missing: Strings
    text: Strings
    decimal: Annotated[Literal[".", ","], Field(description='"." or ","')]
    day_first: Switch
    header: Strings
    encoding: Annotated[
        str,
        AfterValidator(_known_encoding),
        Field(description='the name of an encoding, such as "gbk" or "windows-1250"'),
    ]
    skip_rows: Annotated[int, Field(ge=0, description="a whole number, 0 or more")]
    date_format: Annotated[
        str, AfterValidator(_format_with_year), Field(description='a format with a year in it, such as "%d/%m/%Y"')
    ]
    id_format: Annotated[
        IdFormat | dict[str, IdFormat],
        Field(description='"email", "phone" or "caseless", or one of them by column, as in { mobile = "phone" }'),
    ]
    phone_region: Annotated[
        str,
        AfterValidator(_known_region),
        Field(description='the two letters of a country in ISO 3166, such as "GB" or "US"'),
    ]


class SiteKeys(RuleKeys, ParseKeys, total=False):
    """The keys that both simulated and deployed sites accept."""

    workers: Annotated[int, Field(ge=1, le=1024, description="a whole number from 1 to 1024")]


class SimulationKeys(SiteKeys, total=False):
    sites: dict[str, SiteKeys]


class DeployedKeys(SiteKeys, total=False):
    data: Required[Text]
    id: Required[
        Annotated[Text | Annotated[list[str], Field(min_length=1)], Field(description="a name or a list of names")]
    ]
    labels: Required[Strings]
    columns: Required[Strings]
    splits: Strings
    new_rows: Text
    state: Text
    cluster: Text
