"""What a site remembers during one job, and which stage the job has reached."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TypeVar

from protocol import messages_pb2 as pb
from protocol.crypto.handshake import Handshake, Identity, Signers
from protocol.crypto.keys import Key, PartyIndex
from protocol.errors import ColonnadeError
from site_agent.governance.ledger import Ledger
from site_agent.governance.policy import Policy
from site_agent.linear.design import DesignBuilder
from site_agent.linear.scoring import Scorer
from site_agent.linear.training import Trainer
from site_agent.ranking.bins import Bins
from site_agent.ranking.shards import WorkerPool
from site_agent.rows.alignment import OpenSite
from site_agent.rows.changes import ChangeCheck
from site_agent.rows.cohort import Cohort, JobRows
from site_agent.rows.labels import Labels

State = TypeVar("State")


class Stage(Enum):
    """Each is named for the requests that the site expects next. Any other request is refused."""

    GREET = auto()
    INTRODUCE = auto()
    AGREE = auto()
    OPEN = auto()
    KEEP = auto()
    LABELS = auto()
    COMPUTE = auto()
    PREDICT = auto()
    CLOSE = auto()


@dataclass
class Session:
    """The handlers fill in the optional fields as the job goes on, and read them through `reached`."""

    identity: Identity
    signers: Signers
    policy: Policy
    ledger: Ledger | None
    recipient: bytes
    """The public key of the job's analyst."""
    pool: WorkerPool | None

    stage: Stage = Stage.GREET
    key: Key | None = None
    site: OpenSite | None = None
    rows: JobRows | None = None
    is_population: bool = False
    seed: Key | None = None
    rows_used: Sequence[int] = ()
    """How many of the site's own rows are in each row set, for the audit log. A trial uses none."""
    own_labels: Labels | None = None
    cohort: Cohort | None = None
    changes: ChangeCheck | None = None
    bins: Bins | None = None
    builder: DesignBuilder | None = None
    modelled: list[int] = field(default_factory=list)
    """The numbers of the site's columns in the latest design matrix."""
    trainer: Trainer | None = None
    scorer: Scorer | None = None

    def __post_init__(self) -> None:
        self.handshake = Handshake(self.identity, self.signers)

    @property
    def party(self) -> PartyIndex:
        return self.handshake.party

    @property
    def fingerprint(self) -> str:
        """Identifies the session key in the audit log, and is the same at every site."""
        return self.key.derive("fingerprint").secret[:6].hex() if self.key else ""

    def key_for(self, purpose: str | int) -> Key:
        """The key for a named purpose, or for the operation with this number."""
        return reached(self.key).derive(purpose)

    def names_of(self, numbers: Iterable[int]) -> list[str]:
        """The names of those columns that the site offers, each once."""
        names = map(self.rows.offer.name, sorted(set(numbers))) if self.rows else ()
        return [name for name in dict.fromkeys(names) if name]

    def seal(self, purpose: str, plain: bytes) -> pb.Envelopes:
        """Encrypt for every other site of the job."""
        recipients = self.signers.keys() - {self.identity.name}
        return pb.Envelopes(sealed={name: self.handshake.seal(name, purpose, plain) for name in recipients})

    def unseal(self, purpose: str, envelopes: pb.Envelopes) -> bytes | None:
        """What another site has sealed to this one, or None if nothing came."""
        return next((self.handshake.unseal(sender, purpose, each) for sender, each in envelopes.sealed.items()), None)


def reached(state: State | None) -> State:
    """Refuse the request unless an earlier one has set this state up."""
    if state is None:
        raise out_of_order()
    return state


def out_of_order() -> ColonnadeError:
    return ColonnadeError("a request came out of order; run the job again")
