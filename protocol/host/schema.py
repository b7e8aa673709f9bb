"""Validates settings with pydantic, and turns its errors into one-line messages.

A schema is a TypedDict. The description of each field says what its value must be, in words that fit after "must be".
pydantic is slow to import, so import this module and the schemas only when there are settings to validate.
"""

from collections.abc import Hashable, Mapping
from functools import cache
from typing import Annotated, Any, TypeVar, cast

from pydantic import Field, TypeAdapter, ValidationError

from protocol.errors import ColonnadeError, suggestion

Schema = TypeVar("Schema")

Count = Annotated[int, Field(ge=1, description="a whole number, 1 or more")]
Switch = Annotated[bool, Field(description="true or false")]
Text = Annotated[str, Field(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$", description="text in quotes")]
"""A string that is not blank and has no NUL character, so that it can be a name or a path."""
Strings = Annotated[list[str], Field(description="a list of strings")]


def validate(schema: type[Schema], settings: Mapping[str, Any], title: str) -> Schema:
    """Check `settings` against `schema`. An error calls them by `title`, such as "the policy p.toml".

    No value is converted to another type, and an unknown key is refused, since it is probably a typo.
    """
    adapter = _adapter(cast(Hashable, schema))
    try:
        return adapter.validate_python(dict(settings), strict=True, extra="forbid")
    except ValidationError as failure:
        # A misspelt key is reported as both unknown and missing, and "unknown" is the more useful of the two.
        error = min(failure.errors(), key=lambda error: error["type"] == "missing")
        raise ColonnadeError(_message(error, adapter.json_schema(), title)) from None


@cache
def _adapter(schema: Any) -> TypeAdapter[Any]:
    return TypeAdapter(schema)


def _message(error: Mapping[str, Any], json_schema: dict[str, Any], title: str) -> str:
    """Follow the error's location through the JSON schema, to find the key at fault and what it should hold."""
    field, path, place = json_schema, list[str](), title
    for key in error["loc"]:
        section = json_schema["$defs"][field["$ref"].rpartition("/")[2]] if "$ref" in field else field
        if section.get("type") != "object":
            break  # The rest of the location is inside one value, such as an item of a list.
        place = f"[{'.'.join(path)}] of {title}" if path else title
        if not isinstance(key, str):
            return f"in {place}, the key {key!r} must be text in quotes"
        known = section.get("properties", {})
        if known and key not in known:
            return f"{place} has an unknown key {key!r}; {suggestion(key, known)}"
        field = known[key] if known else section["additionalProperties"]
        path.append(key)
    expected = field.get("description", "a section in square brackets")
    if error["type"] == "missing":
        return f"{place} lacks {path[-1]}; add it, as {expected}"
    return f"in {place}, {path[-1]} must be {expected}"
