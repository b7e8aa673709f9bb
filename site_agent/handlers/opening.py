"""The requests that begin a job: agreeing the session key, aligning the rows, and settling the label."""

import numpy as np

from optimizer.information.binning import MAX_BINS
from protocol import messages_pb2 as pb
from protocol.aggregates import near_copies, presence
from protocol.arrays import Floats
from protocol.crypto.keys import Key
from site_agent.handlers.handler import About, about_nothing, handles
from site_agent.linear.design import DesignBuilder
from site_agent.rows.alignment import KeptRows, OpenSite
from site_agent.rows.changes import ChangeCheck
from site_agent.rows.cohort import Cohort, secret_of
from site_agent.rows.label_summary import label_vectors
from site_agent.session import Session, Stage, out_of_order, reached


def _about_label_and_split(session: Session, body: object) -> About:
    return About(label=True, others=[session.site.split] if session.site and session.site.split else [])


@handles("greet", Stage.GREET, about_nothing)
def greet(session: Session, request: pb.Request) -> pb.Reply:
    session.stage = Stage.INTRODUCE
    return pb.Reply(offer=session.handshake.offer)


@handles("introduce", Stage.INTRODUCE, about_nothing)
def introduce(session: Session, request: pb.Request) -> pb.Reply:
    secrets = session.handshake.introduce(request.introduce.offers)
    session.stage = Stage.AGREE
    return pb.Reply(secrets=pb.Envelopes(sealed=secrets))


@handles("agree", Stage.AGREE, about_nothing)
def agree(session: Session, request: pb.Request) -> pb.Reply:
    session.key, session.stage = session.handshake.agree(request.agree.secrets.sealed), Stage.OPEN
    return pb.Reply(agreed=pb.Done())


@handles("open", Stage.OPEN, lambda session, body: About(others=[body.id or session.policy.id, body.label]))
def open_table(session: Session, request: pb.Request) -> pb.Reply:
    site = OpenSite(session.identity.name, session.policy, request.open, session.key_for("ids"))
    site.summary.edition = session.identity.private_tag(site.edition)
    session.site, session.stage = site, Stage.KEEP
    return pb.Reply(opened=site.summary)


@handles("keep", Stage.KEEP, _about_label_and_split)
def keep_rows(session: Session, request: pb.Request) -> pb.Reply:
    keep, site = request.keep, reached(session.site)
    kept = site.keep(keep, session.unseal("row sets", keep.row_sets) if keep.role == keep.POPULATION else None)
    if keep.role == keep.REQUEST_APPROVAL:
        session.stage = Stage.CLOSE
        if session.ledger and not session.ledger.is_blank():
            session.ledger.admit_rows(kept.sets, kept.sets.counts, session.policy.rules, site.label)
        return pb.Reply(kept=pb.Kept())
    reply, labels = _admit(session, keep, kept), site.labels(kept)
    if labels:
        reply.label_digest = labels.digest(session.key_for("labels"))
    if keep.trial:
        session.stage = Stage.CLOSE
    elif keep.role == keep.SPLIT:
        # Only now that they are admitted, since the sets of many cutoffs would give each row's date.
        reply.row_sets.CopyFrom(session.seal("row sets", kept.sets.codes.tobytes()))
    else:
        session.is_population = keep.role == keep.POPULATION
        if session.is_population:
            session.rows = site.as_population(kept, reached(labels))
            session.seed = secret_of(kept.sets, reached(labels)).derive("seed")
            places = np.empty(len(kept.ranks), np.uint32)
            places[kept.ranks] = session.rows.places
            reply.MergeFrom(
                pb.Kept(
                    places=places.tobytes(), seed=session.seal("seed", session.seed.secret), grouped_by=kept.grouped_by
                )
            )
        else:
            session.rows, session.seed = site.as_partner(kept, keep), Key(reached(session.unseal("seed", keep.seed)))
        session.own_labels, session.stage = labels, Stage.LABELS
    return pb.Reply(kept=reply)


def _admit(session: Session, keep: pb.Keep, kept: KeptRows) -> pb.Kept:
    """Apply the policy and the ledger to the row sets. A partner's held-out rows count among all the job's."""
    sets, ledger, rules = kept.sets, session.ledger, session.policy.rules
    if keep.trial:
        if keep.role == keep.POPULATION:
            rules.check_row_sets(sets.expected_counts, keep.holdout, sets.rule)
        return pb.Kept(needs_approval=bool(ledger and not ledger.allows(sets, rules)))
    counts = [sets.counts[pb.TRAINING], *keep.rows[1:]] if keep.role == keep.PARTNER else sets.counts
    if ledger:
        ledger.admit_rows(sets, counts, rules, reached(session.site).label)
    rules.check_row_sets(counts, keep.holdout, sets.rule)
    session.rows_used = sets.counts
    return pb.Kept(rows=sets.counts, unplaced=kept.unplaced)


@handles("settle_label", Stage.LABELS, _about_label_and_split)
def settle_label(session: Session, request: pb.Request) -> pb.Reply:
    site, rows, asked = reached(session.site), reached(session.rows), request.settle_label
    labels, classes = session.own_labels if rows.complete else None, asked.classes
    if labels:
        classes = labels.are_classes(site.label, rows.of(pb.TRAINING), classes if asked.HasField("classes") else None)
    cohort = Cohort(rows, site.label, labels, classes, reached(session.seed), session.is_population)
    if session.ledger:
        session.changes = ChangeCheck(session.ledger, cohort, site.edition)
    session.builder = DesignBuilder(
        cohort, session.policy, session.party, session.identity, session.ledger, session.changes
    )
    session.cohort, session.stage, kind = cohort, Stage.COMPUTE, cohort.kind
    if cohort.is_population:
        kind.statistics.extend(_label_vectors(session, cohort)[0])
    return pb.Reply(label_kind=kind)


@handles("describe_label", Stage.COMPUTE, lambda session, body: About(label=True))
def describe_label(session: Session, request: pb.Request) -> pb.Reply:
    asked, cohort, key = request.describe_label, reached(session.cohort), session.key_for(request.operation)
    rows, reply = cohort.rows, pb.LabelSums()
    if (
        asked.statistics > MAX_BINS
        or len({*asked.holders}) < len(asked.holders)
        or len(asked.holders) > session.party.sites
    ):
        raise out_of_order()
    if cohort.is_population:
        reply.sums = presence.encode_vectors(key, _label_vectors(session, cohort)[1])
    else:
        reply.sums = presence.encode_mask_sums(
            key, asked.statistics, rows.job_counts[pb.TRAINING], rows.training_places
        )
    for holder in (each for each in asked.holders if cohort.is_population or each == session.party.site):
        values = np.full(sum(rows.job_counts), near_copies.ABSENT)
        values[rows.places] = reached(session.own_labels).comparable
        reply.comparisons.append(near_copies.encode_rows(key.derive("labels", holder), values))
    return pb.Reply(label_sums=reply)


def _label_vectors(session: Session, cohort: Cohort) -> tuple[list[pb.LabelStatistic], Floats]:
    labels, rows = reached(cohort.labels), cohort.rows
    training = rows.in_job_order(labels.values[rows.of(pb.TRAINING)], 0)
    return label_vectors(labels, training, cohort.classes, session.policy.rules.min_count)
