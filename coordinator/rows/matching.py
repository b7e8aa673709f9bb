"""Decides whose rows a job is about, and tells each partner where its own rows lie among them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coordinator.api.jobs import SHARED, Check, Job
from coordinator.rows import overlap
from coordinator.sites import RefusalError, Sites
from optimizer.presence import without_rare_patterns
from protocol import messages_pb2 as pb
from protocol.aggregates import ids
from protocol.arrays import Indices, unpack
from protocol.errors import ColonnadeError


@dataclass(frozen=True)
class Matching:
    """Which sites hold each of the job's rows. The rows are in the order of the population's hashes."""

    population: int
    """The site that supplies the label and orders the rows, also where the job keeps only those that all share."""
    found: Sequence[Indices]
    """For each site, each row's position among that site's hashes, or −1 if it lacks the row."""
    hashes: Sequence[int]
    """How many each site has sent."""

    @classmethod
    def of(cls, names: Sequence[str], opened: Sequence[pb.Opened], population: int, shared: bool) -> "Matching":
        found = [ids.positions(opened[population].id_hashes, table.id_hashes) for table in opened]
        if shared:
            everywhere = np.logical_and.reduce([each >= 0 for each in found])
            if not everywhere.any():
                cause = overlap.likely_cause(names, opened)
                raise ColonnadeError(f"no ID is shared by all sites ({', '.join(names)}); {cause}")
            found = [each[everywhere] for each in found]
        if not len(found[population]):
            raise ColonnadeError(f"site {names[population]} has no row with an ID; check --id")
        return cls(population, found, [ids.count(table.id_hashes) for table in opened])

    @property
    def rows(self) -> int:
        return len(self.found[self.population])

    def known(self, site: int) -> NDArray[np.bool_]:
        return self.found[site] >= 0

    def bitmap(self, site: int, known: NDArray[np.bool_]) -> bytes:
        """Marks the site's hashes of these rows."""
        marks = np.zeros(self.hashes[site], bool)
        marks[self.found[site][known]] = True
        return np.packbits(marks).tobytes()


@dataclass(frozen=True)
class Order:
    """The job's secret order, as the population's site has drawn it: by row set, and at random within each."""

    kept: pb.Kept
    """That site's reply."""
    places: NDArray[np.uint32]
    """Of each of the matching's rows."""
    presence: NDArray[np.bool_]
    """By site and then by place, the rows that count as known."""
    unplaced: int
    """The rows with no value in the column that decides the holdout."""

    @property
    def training(self) -> NDArray[np.bool_]:
        return self.presence[:, : self.kept.rows[pb.TRAINING]]


def population_of(names: Sequence[str], opened: Sequence[pb.Opened], job: Job) -> int:
    """The site that the job names, or else the holder of the label with the most labelled rows."""
    holders = [site for site, table in enumerate(opened) if table.holds_label]
    if job.population is None or job.population == SHARED:
        return max(holders, key=lambda site: len(opened[site].id_hashes))
    named = [site for site, name in enumerate(names) if name == job.population]
    named = named or [site for site, name in enumerate(names) if name.casefold() == job.population.casefold()]
    if not named:
        raise ColonnadeError(
            f"--population must be {SHARED} or one of the sites ({', '.join(names)}), not {job.population!r}"
        )
    if named[0] not in holders:
        raise ColonnadeError(
            f"--population {names[named[0]]} names a site that lacks the label {job.label!r}; "
            f"name {' or '.join(names[site] for site in holders)}, or use --population {SHARED}"
        )
    return named[0]


def draw_order(sites: Sites, job: Job, opened: Sequence[pb.Opened], matching: Matching, owner: int | None) -> Order:
    """Have the population's site settle the row sets and their order. `owner` has the column that decides the sets."""
    population, unplaced = matching.population, 0
    request = keep_request(job, matching, population, pb.Keep.POPULATION)
    if owner is not None and owner != population:
        if not matching.known(owner).all():
            raise ColonnadeError(
                f"{job.split} cannot decide the holdout, since site {sites.names[owner]} lacks some of the rows of "
                f"{sites.names[population]}; use a column of {sites.names[population]}, or add --population {SHARED}"
            )
        split = sites.ask({owner: keep_request(job, matching, owner, pb.Keep.SPLIT)})[owner].kept
        request.keep.row_sets.sealed[sites.names[owner]] = split.row_sets.sealed[sites.names[population]]
        unplaced = split.unplaced
    try:
        kept = sites.ask({population: request})[population].kept
    except RefusalError as refusal:
        # Where partners can work out their own row sets, all the operators get their requests at once.
        if owner is None and opened[population].id_form.parts <= 1:
            partners = (site for site in range(len(sites)) if site != population and matching.known(site).any())
            try:
                sites.ask({site: keep_request(job, matching, site, pb.Keep.REQUEST_APPROVAL) for site in partners})
            except RefusalError as more:
                raise RefusalError({**refusal.reasons, **more.reasons}) from None
        raise
    places = unpack(kept.places, np.uint32, matching.rows)
    presence = np.zeros((len(sites), matching.rows), bool)
    for site, known in enumerate(presence):
        known[places] = matching.known(site)
    fewest = max(table.min_count for table in opened)
    parts = np.split(presence, np.cumsum(kept.rows)[:-1], axis=1)
    return Order(
        kept, places, np.hstack([without_rare_patterns(part, fewest) for part in parts]), unplaced + kept.unplaced
    )


def place_partners(sites: Sites, job: Job, matching: Matching, order: Order) -> dict[int, pb.Kept]:
    """Send each partner the places of its rows, and the seed."""
    requests, population = {}, sites.names[matching.population]
    for site, name in enumerate(sites.names):
        if site != matching.population:
            known = order.presence[site][order.places]
            keep = pb.Keep(shared=matching.bitmap(site, known), holdout=job.holdout, cutoff=job.cutoff)
            keep.places = order.places[known].tobytes()
            keep.rows.extend(order.kept.rows)
            keep.seed.sealed[population] = order.kept.seed.sealed[name]
            requests[site] = pb.Request(keep=keep)
    return {site: reply.kept for site, reply in sites.ask(requests).items()} if requests else {}


def keep_request(job: Job, matching: Matching, site: int, role: pb.Keep.Role) -> pb.Request:
    shared, trial = matching.bitmap(site, matching.known(site)), isinstance(job, Check)
    return pb.Request(keep=pb.Keep(shared=shared, holdout=job.holdout, cutoff=job.cutoff, trial=trial, role=role))
