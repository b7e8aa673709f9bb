"""Has the sites score new rows with a stored model, and carries their sealed parts to the analyst."""

import base64

from coordinator.api.jobs import Predict
from coordinator.api.results import SealedScores
from coordinator.rows.alignment import agree_key, coverage, shared_rows
from coordinator.sites import Sites
from protocol import messages_pb2 as pb
from protocol.errors import ColonnadeError


def predict(sites: Sites, job: Predict) -> SealedScores:
    """The rows are those that all the model's sites hold. With a part missing, the masks would not cancel."""
    sites.progress("Reading and aligning rows", 0, 0)
    agree_key(sites)
    replies = sites.ask_all(pb.Request(recall=pb.Recall(model=job.model, id=sites.context.id)))
    names = list(replies[0].recalled.sites)
    if absent := sorted({*names} - {*sites.names}):
        raise ColonnadeError(f"model {job.model} needs site {absent[0]}, which is not among the sites; add it")
    if any(reply.recalled.sites != names for reply in replies):
        raise ColonnadeError(f"the sites hold different models under the name {job.model}; train again")
    parties = [sites.names.index(name) for name in names]
    opened = [replies[site].recalled.rows for site in parties]
    _, bitmaps = shared_rows(names, opened)
    sites.progress("Scoring", 0, 0)
    requests = {site: pb.Request(predict=pb.Predict(shared=bits)) for site, bits in zip(parties, bitmaps, strict=True)}
    parts = {sites.names[site]: reply.prediction.vectors[0] for site, reply in sites.ask(requests).items()}
    encoded = {name: base64.b64encode(part).decode() for name, part in parts.items()}
    return SealedScores(job.model, coverage(names, opened), encoded)
