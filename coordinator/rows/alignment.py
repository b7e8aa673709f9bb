"""Opens a session, and finds the rows that every site holds."""

from collections.abc import Sequence

from coordinator.api.jobs import Check, Job
from coordinator.api.results import Alignment, CheckResult, Coverage
from coordinator.rows import overlap
from coordinator.rows.features import Features
from coordinator.rows.federation import Federation
from coordinator.sites import Sites
from optimizer.evaluation.clustering import Clustering
from protocol import messages_pb2 as pb
from protocol.aggregates import ids
from protocol.crypto.keys import join
from protocol.errors import ColonnadeError

_ALIKE = 1.5  # A design effect that is worth a note.


def align(sites: Sites, job: Job) -> Federation:
    opened = _open(sites, job)
    features = Features(sites.names, [table.columns for table in opened])
    for name in job.named_features:
        features.get(name)  # Before the sites record the row sets of a job that has a typo.
    owner = _owner_of_split(sites, job, opened) if job.split else None
    apart = _names_of_split(job, sites.names[owner]) if owner is not None else set()
    features.matching(name for name in job.patterns if name.strip().casefold() not in apart)
    shared, kept = _match(sites, job, opened, owner)
    notes = [
        f"{name}.{column} is left out: it holds lists, structs or bytes."
        for name, table in zip(sites.names, opened, strict=True)
        for column in table.unreadable
    ]
    if overlap.is_low(shared, opened):
        notes.append(f"Only {shared:,} IDs are shared; {overlap.likely_cause(sites.names, opened)}.")
    if job.split and job.patterns:
        notes.append(f"{job.split} decides the holdout, so it is no feature in this job.")
    if unplaced := sum(each.unplaced for each in kept):
        fate = "are training rows" if job.date else "each count as a group of its own"
        notes.append(f"Rows with no value in {job.split} {fate}. There are {unplaced:,}.")
    alignment = Alignment(coverage(sites.names, opened), shared, *kept[0].rows)
    editions = join(*(table.edition for table in opened))
    kind = _settle_labels(sites, opened, kept, job)[owner or 0]
    clustering = Clustering(max(kind.design_effect, 1), kind.follows_groups)
    if clustering.effect >= _ALIKE:
        notes.append(
            f"Rows with the same {job.split} are alike in {job.label}, so {clustering.effect:,g} rows may be worth "
            "no more than one. The scores' intervals allow for that."
        )
    return Federation(sites, features, alignment, kind.classes, editions, apart, clustering, notes)


def try_out(sites: Sites, job: Check) -> CheckResult:
    """A dry run, as far as comparing the labels. No site records its row sets, or says anything about a feature."""
    opened = _open(sites, job)
    shared, kept = _match(sites, job, opened)
    unapproved = [name for name, reply in zip(sites.names, kept, strict=True) if reply.needs_approval]
    cause = overlap.likely_cause(sites.names, opened) if overlap.is_low(shared, opened) else ""
    return CheckResult(coverage(sites.names, opened), shared, unapproved, cause)


def _open(sites: Sites, job: Job) -> list[pb.Opened]:
    sites.progress("Reading and aligning rows", 0, 0)
    agree_key(sites)
    request = pb.Open(label=job.label, id=sites.context.id, split=job.split)
    opened = [reply.opened for reply in sites.ask_all(pb.Request(open=request))]
    holders = _holders(opened)
    everyone = ", ".join(sites.names)
    if not holders:
        raise ColonnadeError(f"no site ({everyone}) has the label column {job.label!r}; check --label")
    if not any(table.columns for table in opened):
        raise ColonnadeError(f"no site ({everyone}) offers a column besides the ID and the label; add features")
    if len(holders) < len(sites) and not any(opened[site].shares_label for site in holders):
        lacking = ", ".join(name for site, name in enumerate(sites.names) if site not in holders)
        raise ColonnadeError(
            f"site {sites.names[holders[0]]}: the policy keeps the label {job.label!r} from sites that lack it "
            f"(share_labels); give {lacking} a copy, or have a holder set share_labels = true"
        )
    return opened


def _match(sites: Sites, job: Job, opened: Sequence[pb.Opened], owner: int | None = None) -> tuple[int, list[pb.Kept]]:
    shared, bitmaps = shared_rows(sites.names, opened)
    keeps = [pb.Keep(shared=b, holdout=job.holdout, cutoff=job.cutoff, trial=isinstance(job, Check)) for b in bitmaps]
    try:
        kept = _keep(sites, keeps, owner)
    except ColonnadeError as refusal:
        dropped = max(table.rows_without_label for table in opened)
        few = overlap.is_low(shared, opened)
        causes = {
            f" ({dropped} rows had no label)": dropped,
            f". Only {shared} IDs are shared; {overlap.likely_cause(sites.names, opened)}": few,
        }
        raise ColonnadeError(str(refusal) + "".join(cause for cause, applies in causes.items() if applies)) from None
    first, *others = _holders(opened)
    for other in others:
        if kept[other].label_digest != kept[first].label_digest:
            raise ColonnadeError(
                f"the label {job.label!r} differs between sites {sites.names[first]} and "
                f"{sites.names[other]} on their shared rows; make the copies agree, or keep only one"
            )
    return shared, kept


def shared_rows(names: Sequence[str], opened: Sequence[pb.Opened]) -> tuple[int, list[bytes]]:
    """The number of rows that all sites hold, and for each site a bitmap of them."""
    shared, bitmaps = ids.intersect([table.id_hashes for table in opened])
    if not shared:
        raise ColonnadeError(
            f"no ID is shared by all sites ({', '.join(names)}); {overlap.likely_cause(names, opened)}"
        )
    return shared, bitmaps


def _names_of_split(job: Job, site: str) -> set[str]:
    column = job.split.casefold().removeprefix(f"{site.casefold()}.")
    return {column, f"{site.casefold()}.{column}"}


def _owner_of_split(sites: Sites, job: Job, opened: Sequence[pb.Opened]) -> int:
    owners = [site for site, table in enumerate(opened) if table.holds_split]
    if not owners:
        raise ColonnadeError(
            f"no site has a column {job.split!r} that may decide the holdout; check its name, "
            "or ask a deployed site's operator to list it under splits in the policy"
        )
    if len(owners) > 1:
        options = " or ".join(f"{sites.names[site]}.{job.split}" for site in owners)
        raise ColonnadeError(f"several sites have a column {job.split!r}; write {options}")
    return owners[0]


def _keep(sites: Sites, keeps: Sequence[pb.Keep], owner: int | None) -> list[pb.Kept]:
    """A site that decides the row sets goes first, and seals them to the others."""
    replies = {}
    if owner is not None:
        replies = sites.ask({owner: pb.Request(keep=keeps[owner])})
        for name, sealed in replies[owner].kept.row_sets.sealed.items():
            keeps[sites.names.index(name)].row_sets.sealed[sites.names[owner]] = sealed
    replies |= sites.ask({site: pb.Request(keep=keep) for site, keep in enumerate(keeps) if site != owner})
    return [replies[site].kept for site in range(len(sites))]


def _holders(opened: Sequence[pb.Opened]) -> list[int]:
    return [site for site, table in enumerate(opened) if table.holds_label]


def coverage(names: Sequence[str], opened: Sequence[pb.Opened]) -> list[Coverage]:
    return [
        Coverage(name, t.rows, t.rows_without_id, t.rows_without_label, len(t.columns), t.holds_label)
        for name, t in zip(names, opened, strict=True)
    ]


def agree_key(sites: Sites) -> None:
    """Relay the handshake. The key itself never passes through here."""
    greetings = sites.ask_all(sites.greeting())
    offers = {name: reply.offer for name, reply in zip(sites.names, greetings, strict=True)}
    replies = sites.ask_all(pb.Request(introduce=pb.Introduce(offers=offers)))
    sent = {name: reply.secrets.sealed for name, reply in zip(sites.names, replies, strict=True)}
    received = [{sender: sent[sender][name] for sender in sent if sender != name} for name in sites.names]
    sites.ask_each([pb.Request(agree=pb.Agree(secrets=pb.Envelopes(sealed=each))) for each in received])


def _settle_labels(
    sites: Sites, opened: Sequence[pb.Opened], kept: Sequence[pb.Kept], job: Job
) -> dict[int, pb.LabelKind]:
    """Pass on the sealed seed, and the sealed labels to the sites that lack them. Learn whether they are classes."""
    holders = _holders(opened)
    holder = max(holders, key=lambda site: opened[site].shares_label)
    lacking = [name for site, name in enumerate(sites.names) if site not in holders]
    envelopes = {}
    if lacking:
        reply = sites.ask({holder: pb.Request(share_labels=pb.ShareLabels(recipients=lacking))})[holder]
        envelopes = {name: pb.Envelopes(sealed={sites.names[holder]: reply.labels.sealed[name]}) for name in lacking}
    # Holders come first, so that a refusal names a site that has the column.
    order = sorted(range(len(sites)), key=lambda site: site not in holders)
    adoptions = {site: pb.AdoptLabels(labels=envelopes.get(sites.names[site]), classes=job.classes) for site in order}
    for name, sealed in kept[holder].seed.sealed.items():
        adoptions[sites.names.index(name)].seed.sealed[sites.names[holder]] = sealed
    replies = sites.ask({site: pb.Request(adopt_labels=adoption) for site, adoption in adoptions.items()})
    return {site: reply.label_kind for site, reply in replies.items()}
