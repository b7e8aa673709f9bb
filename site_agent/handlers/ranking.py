"""The requests that measure columns one or two at a time: relevance, redundancy, leaks, tables and storage."""

from protocol import messages_pb2 as pb
from protocol.aggregates.pairs import LABEL
from site_agent.handlers.handler import About, about_listed_columns, handles
from site_agent.ranking import tables
from site_agent.ranking.bins import Bins, own_columns
from site_agent.ranking.leaks import leak_shares
from site_agent.rows.variants import storage_of
from site_agent.session import Session, Stage, reached


def _about_pairs(session: Session, body: pb.Redundancy) -> About:
    columns = set(own_columns(body, session.party.site))
    return About(columns - {LABEL}, label=body.by_class or LABEL in columns)


def _about_tables(session: Session, body: pb.Tabulate) -> About:
    columns = tables.own_columns(body, session.party.site)
    if body.purpose == pb.Tabulate.GROUPS:
        split = session.site.split if columns and session.site else None
        return About(label=True, others=[split] if split else [])
    return About(columns, label=True)


@handles("relevance", Stage.COMPUTE, about_listed_columns)
def relevance(session: Session, request: pb.Request) -> pb.Reply:
    if session.bins is None:
        cohort, edition = reached(session.cohort), reached(session.site).edition
        session.bins = Bins(cohort, session.policy, edition, session.party.site, request.relevance, session.pool)
    return pb.Reply(relevance=session.bins.relevance(request.relevance))


@handles("redundancy", Stage.COMPUTE, _about_pairs)
def redundancy(session: Session, request: pb.Request) -> pb.Reply:
    reply = pb.Reply(pairings=pb.Pairings())
    reached(session.bins).redundancy(request.redundancy, session.key_for(request.operation), reply.pairings)
    return reply


@handles("leaks", Stage.COMPUTE, about_listed_columns)
def leaks(session: Session, request: pb.Request) -> pb.Reply:
    return pb.Reply(leaks=leak_shares(reached(session.cohort), request.leaks))


@handles("tabulate", Stage.COMPUTE, _about_tables)
def tabulate(session: Session, request: pb.Request) -> pb.Reply:
    cohort, key = reached(session.cohort), session.key_for(request.operation)
    return pb.Reply(tabulated=tables.tabulate(cohort, session.party.site, request.tabulate, key))


@handles("storage", Stage.COMPUTE, lambda session, body: About(body.columns))
def storage(session: Session, request: pb.Request) -> pb.Reply:
    return pb.Reply(sizes=pb.Sizes(bytes=reached(session.rows).offer.each(storage_of, request.storage.columns)))
