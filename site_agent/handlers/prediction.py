"""The requests that score new rows with a stored model. They take the place of opening the table for training."""

from protocol import messages_pb2 as pb
from site_agent.handlers.handler import About, about_nothing, handles
from site_agent.linear.models import ModelStore
from site_agent.linear.scoring import Scorer
from site_agent.session import Session, Stage, reached


@handles("locate", Stage.GREET, about_nothing)
def locate(session: Session, request: pb.Request) -> pb.Reply:
    session.stage = Stage.CLOSE
    return pb.Reply(located=pb.Located(sites=ModelStore(session.policy.models).get(request.locate.model).sites))


@handles("recall", Stage.OPEN, lambda session, body: About(others=[body.id or session.policy.id]))
def recall(session: Session, request: pb.Request) -> pb.Reply:
    session.stage = Stage.CLOSE
    model = ModelStore(session.policy.models).get(request.recall.model)
    if session.identity.name not in model.sites:
        return pb.Reply(recalled=pb.Recalled(sites=model.sites, population=model.population))
    session.scorer = Scorer(model, session.identity.name, session.policy, session.recipient)
    rows = session.scorer.open(request.recall, session.ledger, session.key_for("ids"))
    session.stage = Stage.PREDICT
    return pb.Reply(recalled=pb.Recalled(sites=model.sites, population=model.population, rows=rows))


@handles("predict", Stage.PREDICT, lambda session, body: About(others=session.scorer.columns if session.scorer else []))
def predict(session: Session, request: pb.Request) -> pb.Reply:
    session.stage = Stage.CLOSE
    sealed = reached(session.scorer).predict(request.predict, session.key_for(request.operation))
    return pb.Reply(prediction=pb.Vectors(vectors=[sealed]))
