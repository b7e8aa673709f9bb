"""The keys of the federation file. Importing this module imports pydantic."""

from typing import NotRequired

from typing_extensions import TypedDict

from protocol.host.schema import Text


class CoordinatorKeys(TypedDict):
    address: Text
    certificate: Text


class FederationKeys(TypedDict):
    """`sites` and `analysts` map each party's name to the path of its certificate."""

    coordinator: CoordinatorKeys
    sites: dict[str, Text]
    analysts: NotRequired[dict[str, Text]]
