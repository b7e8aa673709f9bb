"""The checks that jobs and budgets apply to their own settings."""

from collections.abc import Iterable
from typing import get_args

from protocol.errors import ColonnadeError

LARGEST = 1e300  # The largest amount allowed. Sums of such amounts are still finite.


def require(condition: bool, rule: str) -> None:
    if not condition:
        raise ColonnadeError(rule)


def one_of(option: str, value: str | None, choices: object) -> None:
    """Require `value` to be None or one of the `choices`, which is a Literal type."""
    require(value is None or value in get_args(choices), f"{option} must be {' or '.join(get_args(choices))}")


def amount(what: str, value: float | None) -> None:
    """Require `value` to be None or a finite number that is not negative."""
    require(
        value is None or (not isinstance(value, str) and 0 <= value <= LARGEST),
        f"{what} must be a finite number, 0 or more",
    )


def as_names(names: object) -> list[str]:
    """Return one name, or any iterable of names, as a list of strings. A DataFrame's columns may be numbered."""
    if names is None:
        return []
    return [*map(str, names)] if isinstance(names, Iterable) and not isinstance(names, str) else [str(names)]
