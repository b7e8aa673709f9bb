"""What a site's IDs look like, which explains a poor overlap without showing an ID."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protocol import messages_pb2 as pb
from site_agent.reading.table import KEY_SEPARATOR

_SAMPLE = 10_000
_TRAITS = {
    "leading zeros": r"(^|\x1f)0\d",
    "upper case": r"\p{Lu}",
    "lower case": r"\p{Ll}",
    "spaces": " ",
    "punctuation": r"[^\pL\pN \x1f]",
}


def form_of(ids: pa.Array, min_count: int) -> pb.IdForm:
    """Nothing in it rests on fewer than `min_count` IDs."""
    ids = ids[:: len(ids) // _SAMPLE + 1]
    if len(ids) < 2 * min_count:
        return pb.IdForm()
    lengths, parts = np.sort(pc.utf8_length(ids).to_numpy()), ids[0].as_py().count(KEY_SEPARATOR) + 1
    return pb.IdForm(
        shortest=lengths[min_count - 1] - parts + 1,
        longest=lengths[-min_count] - parts + 1,
        parts=parts,
        traits=[t for t, sign in _TRAITS.items() if pc.sum(pc.match_substring_regex(ids, sign)).as_py() >= min_count],
    )
