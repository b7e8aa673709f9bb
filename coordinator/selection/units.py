"""Amounts with units, such as 2TB, 512 MiB, 40ms or 10k."""

import re
from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True)
class Unit:
    size: Decimal = Decimal(1)
    dimension: str = ""
    """"B" for bytes, "s" for seconds, "B/s" for a rate, or "" for a plain number."""


_BYTES = {f"{prefix}B": Decimal(1000) ** power for power, prefix in enumerate(["", "k", "M", "G", "T", "P"])}
_BINARY = {f"{prefix}iB": Decimal(1024) ** power for power, prefix in enumerate("KMGTP", 1)}
_SECONDS = {"ns": "1e-9", "us": "1e-6", "µs": "1e-6", "ms": "1e-3", "s": "1", "min": "60", "h": "3600"}
_NAMED = {name.casefold(): Unit(size, "B") for name, size in (_BYTES | _BINARY | {"bytes": Decimal(1)}).items()}
_NAMED |= {f"{name}/s": Unit(unit.size, "B/s") for name, unit in _NAMED.items()}
_NAMED |= {name.casefold(): Unit(Decimal(size), "s") for name, size in _SECONDS.items()}
_COUNTS = {"": Unit(), "%": Unit(), "k": Unit(Decimal(1000)), "K": Unit(Decimal(1000)), "M": Unit(Decimal(10**6))}

_AMOUNT = re.compile(r"[$€£¥₹]?\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?)\s*(\S*)")
_IN_A_NAME = re.compile(r"(.+?)\s*[(\[](\S+)[)\]]|(.+[_ ](\S\S+))")


def unit_named(name: str) -> Unit | None:
    if re.match("[KMGTP]b", name):
        return None  # "Mb" is ambiguous: it means bits to some people, and bytes to others.
    return _COUNTS.get(name) or _NAMED.get(name.casefold())


def parse(amount: float | str) -> tuple[Decimal, Unit] | None:
    """Split an amount into its number and its unit. Return None if it cannot be read."""
    if not isinstance(amount, str):
        return Decimal(repr(float(amount))), Unit()
    found = _AMOUNT.fullmatch(amount.strip())
    unit = unit_named(found[2]) if found else None
    return (Decimal(found[1]), unit) if found and unit else None


def in_name(resource: str) -> tuple[str, Unit]:
    """Split a name such as "disk (GB)" or "latency_ms" into a short name and the unit of its plain numbers."""
    found = _IN_A_NAME.fullmatch(resource)
    unit = _NAMED.get((found[2] or found[4]).casefold()) if found else None
    return (found[1] or found[3], unit) if found and unit else (resource, Unit())


def format_amount(amount: float, dimension: str) -> str:
    """Format an amount for display, in the largest unit in which it is at least 1."""
    if not dimension:
        return f"{amount:,.12g}" if amount >= 1e16 or amount % 1 else f"{amount:,.0f}"
    sizes = {name: float(size) for name, size in (_SECONDS if dimension == "s" else _BYTES).items()}
    name = max((name for name in sizes if sizes[name] <= abs(amount)), key=sizes.__getitem__, default=dimension[0])
    return f"{amount / sizes[name]:,.6g} {name}{dimension[1:]}"
