"""Notices when few IDs are shared, and explains why from the forms of the IDs."""

from collections.abc import Sequence

from protocol import messages_pb2 as pb


def is_low(shared: int, opened: Sequence[pb.Opened]) -> bool:
    """Whether the shared rows are under half of the smallest table, or under 95% if the IDs differ in form."""
    smallest = min(table.rows - table.rows_without_label - table.rows_without_id for table in opened)
    alike = len({tuple(table.id_form.traits) for table in opened}) == 1
    return shared < smallest * (0.5 if alike else 0.95)


def likely_cause(names: Sequence[str], opened: Sequence[pb.Opened]) -> str:
    """The end of a sentence about the IDs, which says how their forms differ between the sites and what to do."""
    remedy = "check that the ID columns (--id, or id in a policy) name the same things in the same way"
    forms = {name: table.id_form for name, table in zip(names, opened, strict=True) if table.id_form.parts}
    common = set.intersection(*({*form.traits} for form in forms.values())) if forms else set()
    differing = dict.fromkeys(trait for form in forms.values() for trait in form.traits if trait not in common)
    described = {}
    for name, form in forms.items():
        lengths = " to ".join(map(str, dict.fromkeys([form.shortest, form.longest])))
        traits = [trait if trait in form.traits else f"no {trait}" for trait in differing]
        parts = [f"{form.parts} columns"] if form.parts > 1 else []
        described[name] = ", ".join([f"length {lengths}", *parts, *traits])
    if len({*described.values()}) < 2:
        return f"they are alike in length, leading zeros and letter case, so {remedy}" if len(forms) > 1 else remedy
    return f"they differ in form ({'; '.join(f'{name}: {text}' for name, text in described.items())}), so {remedy}"
