"""What a request handler is. It cannot be written without saying which columns its answer is about."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from protocol import messages_pb2 as pb
from site_agent.session import Session, Stage, out_of_order


@dataclass(frozen=True)
class About:
    """The columns that a reply is about."""

    features: Iterable[int] = ()
    """By number. A deployed site answers only once its ledger has admitted their values."""
    label: bool = False
    others: Sequence[str] = ()
    """By name, such as the ID column."""


Answer = Callable[[Session, pb.Request], pb.Reply]
Declaration = Callable[[Session, Any], About]
"""Takes the request's body. It must also work on a request that is then refused, at any stage."""


@dataclass(frozen=True)
class Handler:
    kind: str
    stage: Stage
    about: Declaration
    answer: Answer

    def columns(self, session: Session, request: pb.Request) -> list[str]:
        """The names for the audit log."""
        about = self.about(session, getattr(request, self.kind))
        label = [session.site.label] if about.label and session.site else []
        return list(dict.fromkeys([*session.names_of(about.features), *about.others, *label]))

    def __call__(self, session: Session, request: pb.Request) -> pb.Reply:
        if session.stage is not self.stage:
            raise out_of_order()
        if session.changes:
            session.changes.admit(session.names_of(self.about(session, getattr(request, self.kind)).features))
        return self.answer(session, request)


def handles(kind: str, stage: Stage, about: Declaration) -> Callable[[Answer], Handler]:
    """Make a function the handler of the requests whose body is `kind`."""
    return lambda answer: Handler(kind, stage, about, answer)


def about_nothing(session: Session, body: Any) -> About:
    return About()


def about_listed_columns(session: Session, body: Any) -> About:
    """Those that the body lists under `columns`, and the label."""
    return About(body.columns, label=True)
