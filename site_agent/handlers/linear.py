"""The requests that fit linear models: building the design matrix, its cross products, the solver's steps, storing."""

from protocol import messages_pb2 as pb
from site_agent.handlers.handler import About, about_listed_columns, handles
from site_agent.linear.design import own_features
from site_agent.linear.models import ModelStore, StoredModel
from site_agent.linear.training import Trainer
from site_agent.session import Session, Stage, reached


def _about_the_design(session: Session, body: object) -> About:
    return About(session.modelled, label=True)


def _about_the_screening(session: Session, body: object) -> About:
    """The columns of earlier requests are screened again beside the new ones."""
    features = own_features(body.features, session.party) if isinstance(body, pb.Screen) else session.modelled
    return About(
        features, label=True, others=session.names_of(session.builder.history.columns if session.builder else ())
    )


@handles("survey", Stage.COMPUTE, about_listed_columns)
def survey(session: Session, request: pb.Request) -> pb.Reply:
    return pb.Reply(widths=reached(session.builder).survey(request.survey))


@handles("screen", Stage.COMPUTE, _about_the_screening)
def screen(session: Session, request: pb.Request) -> pb.Reply:
    session.modelled, session.trainer = own_features(request.screen.features, session.party), None
    return pb.Reply(screened=reached(session.builder).screen(request.screen, session.key_for(request.operation)))


@handles("count_agreements", Stage.COMPUTE, _about_the_screening)
def count_agreements(session: Session, request: pb.Request) -> pb.Reply:
    key = session.key_for(request.operation)
    return pb.Reply(agreements=reached(session.builder).vectors.agreements(request.count_agreements, key))


@handles("compare", Stage.COMPUTE, _about_the_screening)
def compare(session: Session, request: pb.Request) -> pb.Reply:
    return pb.Reply(
        compared=reached(session.builder).vectors.compare(request.compare, session.key_for(request.operation))
    )


@handles("omit", Stage.COMPUTE, _about_the_screening)
def omit(session: Session, request: pb.Request) -> pb.Reply:
    return pb.Reply(omitted=reached(session.builder).omit(request.omit))


@handles("encode", Stage.COMPUTE, lambda session, body: About(own_features(body.features, session.party), label=True))
def encode(session: Session, request: pb.Request) -> pb.Reply:
    design = reached(session.builder).encode(request.encode)
    session.trainer = Trainer(
        design, reached(session.seed), session.party, session.key_for(request.operation), session.policy.scratch
    )
    session.modelled = list(design.encodings)
    return pb.Reply(encoded=design.summary)


@handles("upload", Stage.COMPUTE, lambda session, body: About(session.modelled, label=session.is_population))
def upload(session: Session, request: pb.Request) -> pb.Reply:
    return pb.Reply(uploaded=reached(session.trainer).upload(request.upload))


@handles("multiply", Stage.COMPUTE, _about_the_design)
def multiply(session: Session, request: pb.Request) -> pb.Reply:
    return pb.Reply(products=reached(session.trainer).products)


@handles("solve", Stage.COMPUTE, _about_the_design)
def solve(session: Session, request: pb.Request) -> pb.Reply:
    return pb.Reply(blocks=reached(session.trainer).solve(request.solve))


@handles("score", Stage.COMPUTE, _about_the_design)
def score(session: Session, request: pb.Request) -> pb.Reply:
    return pb.Reply(scores=reached(session.trainer).score(request.score, session.key_for(request.operation)))


@handles("weigh", Stage.COMPUTE, _about_the_design)
def weigh(session: Session, request: pb.Request) -> pb.Reply:
    return pb.Reply(gradients=reached(session.trainer).weigh(request.weigh, session.key_for(request.operation)))


@handles("store", Stage.COMPUTE, about_listed_columns)
def store(session: Session, request: pb.Request) -> pb.Reply:
    design, cohort = reached(session.trainer).design, reached(session.cohort)
    ModelStore(session.policy.models).put(StoredModel.of(request.store, design, cohort, session.policy.rules))
    return pb.Reply(stored=pb.Done())
