"""Finds the scored rows in an analyst's own table, which may write the same IDs in another way."""

import pyarrow as pa
import pyarrow.compute as pc

from colonnade.files.sources import Id, Source, source_of
from optimizer.arrays import Indices
from protocol.errors import ColonnadeError
from site_agent.governance.policy_files import id_of
from site_agent.reading.id_formats import ADDRESS, standardised
from site_agent.reading.options import ParseOptions
from site_agent.reading.table import KEY_SEPARATOR, joined_ids, open_table
from site_agent.reading.words import all_match


def own_ids(table: Source, id: Id) -> pa.Array:
    """Return the distinct IDs of an analyst's table, as it writes them and in its order."""
    opened = open_table(source_of(table), id_of(id), "give its ID column the name that the scores have", ParseOptions())
    return joined_ids([*map(opened.keys, opened.key(id_of(id)) or [])]).unique()


def scored_rows(own: pa.Array, scored: pa.Array) -> tuple[pa.Array, Indices]:
    """Return those of the IDs `own` that have a score, and where each lies in `scored`."""
    found = pc.index_in(written_like(own, scored), scored)
    if found.null_count == len(found):
        raise ColonnadeError("no ID in the table to join has a score; check that it has the same IDs as the sites")
    return own.filter(found.is_valid()), found.drop_null().to_numpy()


def written_like(own: pa.Array, scored: pa.Array) -> pa.Array:
    """Return the IDs `own`, rewritten in the standard form that the IDs `scored` have, if they have one.

    An analyst does not have the sites' policies, so the format of each part of the key is told from the scored IDs.
    """
    own, scored = own.cast(pa.large_string()), scored.cast(pa.large_string())
    ours, theirs = pc.split_pattern(own, KEY_SEPARATOR), pc.split_pattern(scored, KEY_SEPARATOR)
    width = len(theirs[0])
    whole = pc.equal(pc.list_value_length(ours), width)
    ours = ours.filter(whole)
    parts = [_part_like(pc.list_element(ours, k), pc.list_element(theirs, k)) for k in range(width)]
    rewritten = pc.binary_join_element_wise(*parts, pa.scalar(KEY_SEPARATOR, own.type))
    # An ID that was scored as it is written keeps that score.
    taken = pc.is_in(own, scored)
    return pc.if_else(taken, own, pc.replace_with_mask(own, whole, rewritten))


def _part_like(own: pa.Array, scored: pa.Array) -> pa.Array:
    if all_match(scored, r"^\+[1-9]\d{5,}$"):
        from site_agent.reading.phones import commonest_region

        region = commonest_region(scored)
        return standardised(own, "phone", region) if region else own
    if not pc.utf8_lower(scored).equals(scored):
        return own
    return standardised(own, "email" if all_match(scored, ADDRESS) else "caseless", None)
