"""Opens a session, finds the rows of the job, and settles its label."""

from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from coordinator.api.jobs import SHARED, Check, Job
from coordinator.api.results import Alignment, CheckResult, Coverage
from coordinator.api.wording import count
from coordinator.rows import overlap
from coordinator.rows.features import Features
from coordinator.rows.federation import Federation
from coordinator.rows.labels import check_digests, settle_label
from coordinator.rows.matching import Matching, Order, draw_order, keep_request, place_partners, population_of
from coordinator.sites import Sites
from optimizer.evaluation.clustering import Clustering
from protocol import messages_pb2 as pb
from protocol.crypto.keys import join
from protocol.errors import ColonnadeError


def align(sites: Sites, job: Job, left_out: Sequence[tuple[Coverage, str]] = ()) -> Federation:
    """`left_out` has the partners that an earlier attempt has found to know too few rows, each with the reason."""
    opened = _open(sites, job)
    population, offers = population_of(sites.names, opened, job), [table.columns for table in opened]
    owner = _owner_of_split(sites, job, opened) if job.split else None
    apart = _names_of_split(job, sites.names[owner]) if owner is not None else set()
    matching = Matching.of(sites.names, opened, population, job.population == SHARED)
    partial = [site for site in range(len(sites)) if not matching.known(site).all()]
    with _explained([reason for _, reason in left_out]):
        # Before the sites record the row sets of a job that has a typo.
        _check_names(job, Features(sites.names, offers, partial), apart)
    with _explained(_causes_of_few_rows(sites.names, opened, job, matching)):
        order = draw_order(sites, job, opened, matching, owner)

    if useless := _knowing_too_little(sites.names, opened, matching, order):
        rest = [name for site, name in enumerate(sites.names) if site not in useless]
        covered = coverage(sites.names, opened, [0] * len(sites))
        return align(sites.among(rest), job, [*left_out, *((covered[site], why) for site, why in useless.items())])
    kept = {population: order.kept} | place_partners(sites, job, matching, order)
    labelled = [site for site, table in enumerate(opened) if table.holds_label and order.presence[site].all()]
    check_digests(sites.names, job.label, population, {site: kept[site].label_digest for site in labelled})
    facts = settle_label(sites, job, opened, population, order)

    covered = coverage(sites.names, opened, np.count_nonzero(order.presence, axis=1).tolist())
    for site, (known, absent) in facts.rates.items():
        covered[site] = replace(covered[site], label_where_known=known, label_where_absent=absent)
    covered = sorted([*covered, *(replace(each, columns=0) for each, _ in left_out)], key=lambda each: each.site)
    whose = SHARED if job.population == SHARED else sites.names[population]
    training, validation, test = order.kept.rows
    kind = facts.kinds[population if owner is None else owner]
    federation = Federation(
        sites,
        Features(sites.names, offers, [site for site, known in enumerate(order.training) if not known.all()]),
        Alignment(covered, matching.rows, training, validation, test, whose, facts.statistic),
        classes=facts.kinds[population].classes,
        editions=join(*(table.edition for table in opened)),
        population=population,
        labelled=labelled,
        presence=order.training,
        label_caps={
            site: facts.rarer_rows[site] // opened[population].rows_per_column
            for site, table in enumerate(opened)
            if not table.holds_label
        },
        group=job.group or order.kept.grouped_by or None,
        split_owner=owner,
        split=apart,
        clustering=Clustering(max(kind.design_effect, 1), kind.follows_groups),
    )
    federation.note(*(reason for _, reason in left_out), *_notes(sites.names, opened, job, matching, order))
    federation.note_clustering(job.split or order.kept.grouped_by, job.label)
    return federation


def try_out(sites: Sites, job: Check) -> CheckResult:
    """A dry run, as far as comparing the labels. No site records its row sets, or says anything about a feature."""
    opened = _open(sites, job)
    matching = Matching.of(sites.names, opened, population_of(sites.names, opened, job), job.population == SHARED)
    known = [int(matching.known(site).sum()) for site in range(len(sites))]
    roles = {site: pb.Keep.PARTNER for site, rows in enumerate(known) if rows} | {
        matching.population: pb.Keep.POPULATION
    }
    with _explained(_causes_of_few_rows(sites.names, opened, job, matching)):
        replies = sites.ask({site: keep_request(job, matching, site, role) for site, role in roles.items()})
    complete = (site for site in replies if opened[site].holds_label and known[site] == matching.rows)
    check_digests(
        sites.names, job.label, matching.population, {site: replies[site].kept.label_digest for site in complete}
    )
    unapproved = [sites.names[site] for site, reply in replies.items() if reply.kept.needs_approval]
    return CheckResult(
        coverage(sites.names, opened, known),
        matching.rows,
        unapproved,
        " ".join(_low_overlaps(sites.names, opened, job, matching)),
    )


def _open(sites: Sites, job: Job) -> list[pb.Opened]:
    sites.progress("Reading and aligning rows", 0, 0)
    agree_key(sites)
    request = pb.Open(label=job.label, id=sites.context.id, split=job.split)
    opened = [reply.opened for reply in sites.ask_all(pb.Request(open=request))]
    everyone = ", ".join(sites.names)
    if not any(table.holds_label for table in opened):
        raise ColonnadeError(f"no site ({everyone}) has the label column {job.label!r}; check --label")
    if not any(table.columns for table in opened):
        raise ColonnadeError(f"no site ({everyone}) offers a column besides the ID and the label; add features")
    return opened


def _check_names(job: Job, features: Features, apart: Container[str]) -> None:
    for name in job.named_features:
        features.get(name)
    features.matching(name for name in job.patterns if name.strip().casefold() not in apart)


@contextmanager
def _explained(sentences: Sequence[str]) -> Iterator[None]:
    """Add likely causes to an error."""
    try:
        yield
    except ColonnadeError as error:
        if not sentences:
            raise
        raise ColonnadeError(". ".join([str(error), *(each.removesuffix(".") for each in sentences)])) from None


def _causes_of_few_rows(names: Sequence[str], opened: Sequence[pb.Opened], job: Job, matching: Matching) -> list[str]:
    dropped = max(table.rows_without_label for table in opened)
    causes = [f"{dropped} rows had no label"] if dropped else []
    return [*causes, *_low_overlaps(names, opened, job, matching)] if job.population == SHARED else causes


def _knowing_too_little(
    names: Sequence[str], opened: Sequence[pb.Opened], matching: Matching, order: Order
) -> dict[int, str]:
    """The partners with fewer training rows than their policies want, each with a sentence that says so."""
    population, reasons = matching.population, {}
    for site, known in enumerate(order.training):
        if not known.all() and known.sum() < opened[site].min_rows:
            few = f"fewer than {opened[site].min_rows} (min_rows) of the training rows"
            rows = few if matching.known(site).any() else "none of the rows"
            cause = overlap.likely_cause([names[population], names[site]], [opened[population], opened[site]])
            reasons[site] = (
                f"Site {names[site]} is left out, as it knows {rows} of {names[population]}. As for the IDs, {cause}."
            )
    return reasons


def _low_overlaps(names: Sequence[str], opened: Sequence[pb.Opened], job: Job, matching: Matching) -> Iterator[str]:
    population = matching.population
    if job.population == SHARED and overlap.is_low(matching.rows, opened):
        yield f"Only {matching.rows:,} IDs are shared; {overlap.likely_cause(names, opened)}."
    for site in range(len(names)):
        pair, common = [opened[population], opened[site]], int(matching.known(site).sum())
        if common < matching.rows and overlap.is_low(common, pair):
            cause = overlap.likely_cause([names[population], names[site]], pair)
            amount = f"Only {count(common, 'ID')} {'is' if common == 1 else 'are'}" if common else "No ID is"
            yield f"{amount} shared by {names[population]} and {names[site]}; {cause}."


def _notes(
    names: Sequence[str], opened: Sequence[pb.Opened], job: Job, matching: Matching, order: Order
) -> Iterator[str]:
    for name, table in zip(names, opened, strict=True):
        yield from (f"{name}.{column} is left out: it holds lists, structs or bytes." for column in table.unreadable)
    yield from _low_overlaps(names, opened, job, matching)
    for site in range(len(names)):
        if hidden := int(matching.known(site).sum() - order.presence[site].sum()):
            yield (
                f"{count(hidden, 'row')} of {names[site]} {'counts' if hidden == 1 else 'count'} as absent, "
                "so that no few rows stand out by which sites know them (min_count)."
            )
    if job.split and job.patterns:
        yield f"{job.split} decides the holdout, so it is no feature in this job."
    if order.kept.grouped_by:
        yield (
            f"Rows with the same {order.kept.grouped_by} are held out together, since that is the most varied column "
            "of the key. Use --group or --date for another split."
        )
    if order.unplaced:
        fate = "are training rows" if job.date else "each count as a group of its own"
        yield f"Rows with no value in {job.split} {fate}. There are {order.unplaced:,}."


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


def coverage(names: Sequence[str], opened: Sequence[pb.Opened], known: Sequence[int]) -> list[Coverage]:
    return [
        Coverage(name, t.rows, t.rows_without_id, t.rows_without_label, len(t.columns), t.holds_label, rows)
        for name, t, rows in zip(names, opened, known, strict=True)
    ]


def agree_key(sites: Sites) -> None:
    """Relay the handshake. The key itself never passes through here."""
    greetings = sites.ask_all(sites.greeting())
    offers = {name: reply.offer for name, reply in zip(sites.names, greetings, strict=True)}
    replies = sites.ask_all(pb.Request(introduce=pb.Introduce(offers=offers)))
    sent = {name: reply.secrets.sealed for name, reply in zip(sites.names, replies, strict=True)}
    received = [{sender: sent[sender][name] for sender in sent if sender != name} for name in sites.names]
    sites.ask_each([pb.Request(agree=pb.Agree(secrets=pb.Envelopes(sealed=each))) for each in received])
