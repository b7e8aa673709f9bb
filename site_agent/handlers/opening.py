"""The requests that begin a job: agreeing the session key, aligning the rows, and settling the label."""

from protocol import messages_pb2 as pb
from protocol.crypto.keys import Key
from site_agent.handlers.handler import About, about_nothing, handles
from site_agent.linear.design import DesignBuilder
from site_agent.rows.alignment import Cohort, OpenSite
from site_agent.rows.changes import ChangeCheck
from site_agent.rows.labels import Labels
from site_agent.session import Session, Stage, reached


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
def keep_shared_rows(session: Session, request: pb.Request) -> pb.Reply:
    keep, site, ledger, rules = request.keep, reached(session.site), session.ledger, session.policy.rules
    rows, unplaced = site.keep(keep, session.unseal("row sets", keep.row_sets))
    if keep.trial:
        rules.check_row_sets(rows.sets.expected_counts, keep.holdout, rows.sets.rule)
        kept = pb.Kept(needs_approval=bool(ledger and not ledger.allows(rows.sets, rules)))
    else:
        if ledger:
            ledger.admit_rows(rows.sets, rules, site.label)
        rules.check_row_sets(rows.sets.counts, keep.holdout, rows.sets.rule)
        kept = pb.Kept(rows=rows.sets.counts, unplaced=unplaced)
        session.rows_used = list(kept.rows)
        if site.split:  # Only now that they are admitted, since the sets of many cutoffs would give each row's date.
            kept.row_sets.CopyFrom(session.seal("row sets", rows.sets.codes.tobytes()))
    if labels := site.labels(rows):
        kept.label_digest = labels.digest(session.key_for("labels"))
        if not keep.trial:
            kept.seed.CopyFrom(session.seal("seed", rows.seed(labels).secret))
    session.rows, session.own_labels = rows, labels
    session.stage = Stage.CLOSE if keep.trial else Stage.LABELS
    return pb.Reply(kept=kept)


@handles("share_labels", Stage.LABELS, lambda session, body: About(label=True))
def share_labels(session: Session, request: pb.Request) -> pb.Reply:
    session.policy.check_label_sharing()
    labels = reached(session.own_labels).to_bytes()
    return pb.Reply(labels=session.seal("labels", labels, set(request.share_labels.recipients)))


@handles("adopt_labels", Stage.LABELS, _about_label_and_split)
def adopt_labels(session: Session, request: pb.Request) -> pb.Reply:
    adoption, site, rows = request.adopt_labels, reached(session.site), reached(session.rows)
    labels = session.own_labels or Labels.from_bytes(reached(session.unseal("labels", adoption.labels)), len(rows.ids))
    sealed_seed = session.unseal("seed", adoption.seed)
    seed = Key(sealed_seed) if sealed_seed else rows.seed(reached(session.own_labels))
    wanted = adoption.classes if adoption.HasField("classes") else None
    cohort = Cohort(rows, site.label, labels, labels.are_classes(site.label, rows.of(pb.TRAINING), wanted), seed)
    if session.ledger:
        session.changes = ChangeCheck(session.ledger, cohort, site.edition)
    session.builder = DesignBuilder(
        cohort, session.policy, session.party, session.identity, session.ledger, session.changes
    )
    session.cohort, session.stage = cohort, Stage.COMPUTE
    return pb.Reply(label_kind=cohort.kind)
