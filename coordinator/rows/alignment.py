"""Opens a session, and finds the rows that every site holds."""

import secrets
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from coordinator.api.jobs import Check, Job
from coordinator.api.results import Alignment, CheckResult, Coverage, Result
from coordinator.rows.features import Feature, Features, by_site
from coordinator.sites import Sites
from optimizer.evaluation.clustering import Clustering
from protocol import messages_pb2 as pb
from protocol.aggregates import ids
from protocol.crypto.keys import join
from protocol.errors import ColonnadeError
from protocol.host.cores import slices

_CELLS_PER_REQUEST = 1 << 26
_ALIKE = 1.5  # A design effect that is worth a note.


@dataclass(frozen=True)
class Federation:
    """Sites with a session key and aligned rows, ready for the later phases."""

    sites: Sites
    features: Features
    alignment: Alignment
    classes: bool
    editions: bytes
    """Changes if any site's file or policy does."""
    split: Container[str] = ()
    """The names, in lower case, of the column that decides the holdout."""
    clustering: Clustering = field(default_factory=Clustering)
    notes: list[str] = field(default_factory=list)
    """What the analyst should know besides the result. Each phase may add to it."""
    modelled: dict[Feature, int] = field(default_factory=dict)
    """The model columns so far, which count against the sites' cap."""

    @property
    def summary(self) -> Result:
        """What every result begins with."""
        return Result(rows=self.alignment.training, alignment=self.alignment, notes=self.notes)

    def portions(self, features: Iterable[Feature], step: str) -> Iterator[list[list[Feature]]]:
        """Each site's features, about a second's work at a time. Progress is shown under `step`."""
        groups, most_rows = by_site(features, len(self.sites)), max(site.rows for site in self.alignment.sites)
        for part in slices(max(map(len, groups)), _CELLS_PER_REQUEST // most_rows):
            self.sites.progress(step, sum(len(group[: part.start]) for group in groups), sum(map(len, groups)))
            yield [group[part] for group in groups]

    def named(self, patterns: Iterable[str]) -> list[Feature]:
        return self.features.matching(name for name in patterns if name.strip().casefold() not in self.split)

    def note(self, *notes: str) -> None:
        """Phases that come upon the same thing say it once."""
        self.notes.extend([note for note in dict.fromkeys(notes) if note not in self.notes])

    def note_mostly_numbers(self, features: Iterable[Feature], columns: Container[int]) -> None:
        """Point out the features of one site that it reported as text with many numbers in it."""
        remedy = "If its words mean a missing number, list them under missing = [...] in the policy."
        notes = [f"{f.name} is read as text, though mostly numbers. {remedy}" for f in features if f.column in columns]
        self.note(*notes)


def align(sites: Sites, job: Job) -> Federation:
    opened = _open(sites, job)
    features = Features(sites.names, [table.columns for table in opened])
    for name in job.named_features:
        features.get(name)  # Now, so that a job with a typo does not fix the sites' row sets.
    owner = _owner_of_split(sites, job, opened) if job.split else None
    apart = _names_of_split(job, sites.names[owner]) if owner is not None else set()
    features.matching(name for name in job.patterns if name.strip().casefold() not in apart)
    shared, kept = _match(sites, job, opened, owner)
    notes = [
        f"{name}.{column} is left out: it holds lists, structs or bytes."
        for name, table in zip(sites.names, opened, strict=True)
        for column in table.unreadable
    ]
    if _few(shared, opened):
        notes.append(f"Only {shared:,} IDs are shared; {_id_forms(sites.names, opened)}.")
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
    """Go as far as comparing the labels. No site records its row sets, or says anything about a feature."""
    opened = _open(sites, job)
    shared, kept = _match(sites, job, opened)
    unapproved = [name for name, reply in zip(sites.names, kept, strict=True) if reply.needs_approval]
    return CheckResult(coverage(sites.names, opened), shared, unapproved)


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
        few = _few(shared, opened)
        causes = {
            f" ({dropped} rows had no label)": dropped,
            f". Only {shared} IDs are shared; {_id_forms(sites.names, opened)}": few,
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
    """Their number, and each site's bitmap of them."""
    shared, bitmaps = ids.intersect([table.id_hashes for table in opened])
    if not shared:
        raise ColonnadeError(f"no ID is shared by all sites ({', '.join(names)}); {_id_forms(names, opened)}")
    return shared, bitmaps


def _few(shared: int, opened: Sequence[pb.Opened]) -> bool:
    """Under half of the smallest table or, where the IDs differ in form, under nineteen in twenty."""
    smallest = min(table.rows - table.rows_without_label - table.rows_without_id for table in opened)
    alike = len({tuple(table.id_form.traits) for table in opened}) == 1
    return shared < smallest * (0.5 if alike else 0.95)


def _id_forms(names: Sequence[str], opened: Sequence[pb.Opened]) -> str:
    remedy = "check that the ID columns (--id, or id in a policy) name the same things in the same way"
    forms = {name: table.id_form for name, table in zip(names, opened, strict=True) if table.id_form.parts}
    common = set.intersection(*({*form.traits} for form in forms.values())) if forms else set()
    differing = dict.fromkeys(trait for form in forms.values() for trait in form.traits if trait not in common)
    described = {}
    for name, form in forms.items():
        lengths = " to ".join(map(str, dict.fromkeys([form.shortest, form.longest])))
        traits = [trait if trait in form.traits else f"no {trait}" for trait in differing]
        described[name] = ", ".join([f"length {lengths}", *[f"{form.parts} columns"] * (form.parts > 1), *traits])
    if len({*described.values()}) < 2:
        return f"they are alike in length, leading zeros and letter case, so {remedy}" if len(forms) > 1 else remedy
    return f"they differ in form ({'; '.join(f'{name}: {text}' for name, text in described.items())}), so {remedy}"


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
    greeting = pb.Greet(nonce=secrets.token_bytes(16), job=sites.context.job, analyst=sites.context.analyst)
    greetings = sites.ask_all(pb.Request(greet=greeting))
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
