"""Notices when few IDs are shared, and explains why from the forms of the IDs."""

from collections.abc import Sequence

from protocol import messages_pb2 as pb
from protocol.aggregates.id_forms import EMAILS, HINTS, MIXED, NONSTANDARD, PHONES

_CASES = {"upper case", "lower case"}
_PHONE_DIGITS = range(9, 16)


def is_low(shared: int, opened: Sequence[pb.Opened]) -> bool:
    """Whether the shared rows are under half of the smallest table, or under 95% if IDs are written in several ways."""
    smallest = min(table.rows - table.rows_without_label - table.rows_without_id for table in opened)
    alike = len({_spelling(table.id_form) for table in opened}) == 1
    mixed = any(MIXED in table.id_form.traits for table in opened)
    return shared < smallest * (0.5 if alike and not mixed else 0.95)


def likely_cause(names: Sequence[str], opened: Sequence[pb.Opened]) -> str:
    """The end of a sentence about the IDs, which says how their forms differ between the sites and what to do."""
    forms = {name: table.id_form for name, table in zip(names, opened, strict=True) if table.id_form.parts}
    remedy = "check that the ID columns (--id, or id in a policy) name the same things in the same way"
    advice = _id_format_advice([*forms.values()])
    common = set.intersection(*({*form.traits} for form in forms.values())) if forms else set()
    differing = dict.fromkeys(trait for form in forms.values() for trait in _spelling(form) if trait not in common)
    described = {}
    for name, form in forms.items():
        lengths = " to ".join(map(str, dict.fromkeys([form.shortest, form.longest])))
        traits = [trait if trait in form.traits else f"no {trait}" for trait in differing]
        parts = [f"{form.parts} columns"] if form.parts > 1 else []
        described[name] = ", ".join([f"length {lengths}", *parts, *traits])
    if len({*described.values()}) > 1:
        each = "; ".join(f"{name}: {text}" for name, text in described.items())
        return f"they differ in form ({each}), so {remedy}{advice}"
    if mixed := [name for name, form in forms.items() if MIXED in form.traits]:
        return f"they are written in several ways at {', '.join(mixed)}, so {remedy}{advice}"
    alike = "they are alike in length, leading zeros and letter case, so " if len(forms) > 1 else ""
    return f"{alike}{remedy}{advice}"


def _spelling(form: pb.IdForm) -> tuple[str, ...]:
    return tuple(trait for trait in form.traits if trait not in HINTS)


def _id_format_advice(forms: Sequence[pb.IdForm]) -> str:
    """A further sentence that names the policy's key for such IDs, or nothing if no key would help."""
    traits = {trait for form in forms for trait in form.traits}

    def setting(id_format: str) -> str:
        value = f'{{ COLUMN = "{id_format}" }}' if any(form.parts > 1 for form in forms) else f'"{id_format}"'
        region = ' and the country, as in phone_region = "GB",' if id_format == "phone" else ""
        return f"set id_format = {value}{region} in every site's policy"

    for kind, id_format in ((EMAILS, "email"), (PHONES, "phone")):
        if kind not in traits:
            continue
        if NONSTANDARD in traits or not all(kind in form.traits for form in forms):
            return f". If they are {kind}, as they seem, {setting(id_format)}"
        if kind == PHONES:
            return ". They look like phone numbers: where a policy sets id_format, check its phone_region"
        return '. They look like e-mail addresses, already written as id_format = "email" would write them'
    if MIXED in traits or len({frozenset(_CASES.intersection(form.traits)) for form in forms} - {frozenset()}) > 1:
        return f". If letter case does not matter in them, {setting('caseless')}"
    lengths = {(form.shortest, form.longest) for form in forms}
    if len(lengths) > 1 and not traits & _CASES and all(n in _PHONE_DIGITS for ends in lengths for n in ends):
        return f". If they are phone numbers, {setting('phone')}"
    return ""
