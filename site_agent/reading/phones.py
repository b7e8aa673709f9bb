"""Writes phone numbers in E.164 form, such as +447700900123. Importing this module imports phonenumbers.

`_parsed` defines the result. The library needs tens of microseconds for a number, so `_in_bulk` first settles the usual
forms for a whole column at once, with the library's own patterns.
"""

import re
from collections import Counter
from contextlib import suppress
from functools import cache

import numpy as np
import phonenumbers
import pyarrow as pa
import pyarrow.compute as pc
from phonenumbers import PhoneMetadata

_SEPARATORS = r"""^(?i:tel:)|[\s\p{Z}\p{Pd}\p{Cf}()./'"]+"""
_SAMPLE = 1_000


def in_e164(cells: pa.Array, region: str) -> pa.Array:
    """Return each cell's number, or the empty string if it has none. A number without a country code is in `region`."""
    compact = pc.replace_substring_regex(cells, _SEPARATORS, "")
    home = PhoneMetadata.metadata_for_region(region.upper())
    assert home is not None
    settled = _in_bulk(_where(_matches(compact, r"^\+?\d+$"), compact), home)
    rest = _where(pc.is_null(settled), compact).dictionary_encode()
    parsed = pa.array([_parsed(cell, home) for cell in rest.dictionary.to_pylist()], cells.type)
    return pc.coalesce(settled, parsed.take(rest.indices))


def commonest_region(numbers: pa.Array) -> str | None:
    """Return the main region of the commonest country code among numbers in E.164 form."""
    regions = Counter[str]()
    for number in numbers[:: len(numbers) // _SAMPLE + 1].to_pylist():
        with suppress(phonenumbers.NumberParseException):
            regions[phonenumbers.region_code_for_country_code(phonenumbers.parse(number).country_code or 0)] += 1
    return next((region for region, _ in regions.most_common() if region in phonenumbers.SUPPORTED_REGIONS), None)


def _parsed(cell: str, home: PhoneMetadata) -> str:
    """Read a cell as it is dialled at home. Failing that, restore the zero or the plus that a spreadsheet drops.

    A number must fit its country's lengths and general pattern. It need not be in an allocated range, since those
    change with each release of the library. One with an extension is refused, since it would match the switchboard's.
    """
    readings = [cell]
    if cell.isdecimal():
        if not home.national_prefix and cell[0] != "0":  # In Italy, for one, the zero is part of the number.
            readings.append(f"+{home.country_code}0{cell}")
        readings.append("+" + cell.removeprefix("00"))
    elif sum(map(str.isalpha, cell)) > 2:  # The library would read letters as the digits on their keys.
        return ""
    for reading in readings:
        with suppress(phonenumbers.NumberParseException):
            number = phonenumbers.parse(reading, home.id)
            code, national = number.country_code or 0, phonenumbers.national_significant_number(number)
            possible = (plan := _plan(code)) and len(national) in _lengths(plan)
            if possible and re.fullmatch(_pattern(code), national) and not number.extension:
                return f"+{code}{national}"
    return ""


def _in_bulk(digits: pa.Array, home: PhoneMetadata) -> pa.Array:
    """Return what `_parsed` would for digits with an optional plus, or null to leave a cell to it."""
    code, plan = f"+{home.country_code}", _plan(home.country_code or 0) or home
    digits = pc.replace_substring_regex(digits, rf"^(?:{home.international_prefix})([1-9])", r"+\1")
    plus = pc.starts_with(digits, "+")
    local = _where(pc.invert(plus), digits)
    national = _national(local, home)
    found = _prefixed(
        code, national if home is plan else _where(pc.equal(_national(national, plan), national), national)
    )
    bare = _where(pc.and_(pc.is_null(national), pc.equal(_without_prefix(local, home), local)), local)
    bare = _where(pc.invert(_fits_pattern(bare, plan)), bare)
    if not home.national_prefix:
        with_zero = _national(_prefixed("0", _where(_matches(bare, "^[1-9]"), bare)), plan)
        found = pc.coalesce(found, _prefixed(code, _where(pc.invert(pc.starts_with(bare, code[1:])), with_zero)))
        bare = _where(pc.is_null(with_zero), bare)
    return pc.coalesce(found, _international(pc.if_else(plus, digits, _prefixed("+", bare))))


def _international(numbers: pa.Array) -> pa.Array:
    """Return the numbers that start with a plus in E.164 form, one country at a time. Null where that takes more."""
    starts = pc.utf8_slice_codeunits(numbers, 1, 4).dictionary_encode()
    known = phonenumbers.COUNTRY_CODE_TO_REGION_CODE
    codes = pa.array(
        [
            next((int(start[:k]) for k in (1, 2, 3) if start[0] != "0" and int(start[:k]) in known), None)
            for start in starts.dictionary.to_pylist()
        ],
        pa.int16(),
    ).take(starts.indices)
    rows, found = [pa.array([], pa.uint64())], [numbers[:0]]
    for code in codes.drop_null().unique().to_pylist():
        if plan := _plan(code):
            rows.append(pc.indices_nonzero(pc.equal(codes, code)))
            rest = pc.utf8_slice_codeunits(numbers.take(rows[-1]), len(f"+{code}"))
            found.append(_prefixed(f"+{code}", _national(rest, plan)))
    places = np.full(len(numbers), -1)
    places[pa.concat_arrays(rows).to_numpy()] = np.arange(sum(map(len, rows)))
    return pa.concat_arrays(found).take(pa.array(places, mask=places < 0))


def _national(digits: pa.Array, plan: PhoneMetadata) -> pa.Array:
    """Return the national significant number, if at most the plain trunk prefix comes before it. Null otherwise."""
    rest = _without_prefix(digits, plan)
    plain = pc.or_(pc.equal(rest, digits), pc.equal(_prefixed(plan.national_prefix or "", rest), digits))
    possible = pc.is_in(pc.binary_length(rest), pa.array(_lengths(plan), pa.int64()))
    return _where(pc.and_(pc.and_(plain, possible), _fits_pattern(rest, plan)), rest)


def _without_prefix(digits: pa.Array, plan: PhoneMetadata) -> pa.Array:
    prefix = plan.national_prefix_for_parsing
    return pc.replace_substring_regex(digits, f"^(?:{prefix})", "") if prefix else digits


def _plan(code: int) -> PhoneMetadata | None:
    """Return the numbering plan of a country code's main region."""
    return PhoneMetadata.metadata_for_region_or_calling_code(code, phonenumbers.region_code_for_country_code(code))


@cache
def _pattern(code: int) -> str:
    """Return a pattern for the national numbers of all the regions that share a country code."""
    regions = phonenumbers.COUNTRY_CODE_TO_REGION_CODE[code]
    plans = (PhoneMetadata.metadata_for_region_or_calling_code(code, region) for region in regions)
    return "|".join(plan.general_desc.national_number_pattern or "" for plan in plans if plan and plan.general_desc)


def _lengths(plan: PhoneMetadata) -> list[int]:
    """Return the lengths that a national number can have with its area code."""
    general = plan.general_desc
    return [n for n in general.possible_length if n not in general.possible_length_local_only] if general else []


def _fits_pattern(digits: pa.Array, plan: PhoneMetadata) -> pa.Array:
    return _matches(digits, f"^(?:{_pattern(plan.country_code or 0)})$")


def _matches(text: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(text, pattern)


def _where(condition: pa.Array, text: pa.Array) -> pa.Array:
    return pc.if_else(condition, text, None)


def _prefixed(prefix: str, text: pa.Array) -> pa.Array:
    return pc.binary_replace_slice(text, 0, 0, prefix)
