"""How jobs check their own settings."""

from typing import get_args

from protocol.errors import ColonnadeError

LARGEST = 1e300  # Sums of such amounts are still finite.


def require(condition: bool, rule: str) -> None:
    if not condition:
        raise ColonnadeError(rule)


def one_of(option: str, value: str | None, choices: object) -> None:
    require(value is None or value in get_args(choices), f"{option} must be {' or '.join(get_args(choices))}")


def amount(what: str, value: float | None) -> None:
    require(
        value is None or (not isinstance(value, str) and 0 <= value <= LARGEST),
        f"{what} must be a finite number, 0 or more",
    )
