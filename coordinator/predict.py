"""Has the sites score new rows with a stored model, and carries their sealed parts to the analyst."""

import base64

from coordinator.api.jobs import Predict
from coordinator.api.results import SealedScores
from coordinator.rows.alignment import agree_key, coverage
from coordinator.rows.matching import Matching
from coordinator.sites import Sites
from protocol import messages_pb2 as pb
from protocol.crypto import shuffles
from protocol.crypto.keys import Key
from protocol.errors import ColonnadeError


def predict(sites: Sites, job: Predict) -> SealedScores:
    """The rows are those of the model's population, or those that all its sites share."""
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
    population = replies[0].recalled.population
    matching = Matching.of(names, opened, names.index(population) if population else 0, shared=not population)
    # In any order that a partner could work out, its places would tell it about the IDs between its own.
    [places] = shuffles.permutations(Key.fresh(), 1, matching.rows)
    sites.progress("Scoring", 0, 0)
    known = [matching.known(k) for k in range(len(names))]
    requests = {
        site: pb.Request(
            predict=pb.Predict(
                shared=matching.bitmap(k, known[k]), places=places[known[k]].tobytes(), rows=matching.rows
            )
        )
        for k, site in enumerate(parties)
    }
    parts = {sites.names[site]: reply.prediction.vectors[0] for site, reply in sites.ask(requests).items()}
    encoded = {name: base64.b64encode(part).decode() for name, part in parts.items()}
    return SealedScores(job.model, coverage(names, opened, [int(each.sum()) for each in known]), encoded)
