"""Simulated sites, and the transport that calls them in this process."""

from collections.abc import Mapping

from colonnade.engines.workers import RayWorkerPool
from protocol.crypto.handshake import Identity, Signers
from site_agent.agent import Agent, OperatorSettings
from site_agent.governance.policy import Policy


class SimulatedSite:
    """A site agent with a temporary identity. The simulation exchanges the public keys, as operators would."""

    def __init__(self, name: str, policy: Policy) -> None:
        self._identity, self._policy = Identity.fresh(name), policy

    def public_key(self) -> bytes:
        return self._identity.public_key

    def enrol(self, roster: Signers, analyst: bytes, workers: int = 0) -> None:
        pool = RayWorkerPool(workers) if workers else None
        self._agent = Agent(
            self._identity, lambda: OperatorSettings(roster, self._policy, {"": analyst}), self._policy.state, pool
        )

    def handle(self, request: bytes) -> bytes:
        return self._agent.handle(request)


class InlineTransport:
    def __init__(self, policies: Mapping[str, Policy], analyst: bytes = b"") -> None:
        """`analyst` is the public key to which scores are sealed."""
        self.sites = list(policies)
        self._hosted = {name: SimulatedSite(name, policy) for name, policy in policies.items()}
        roster = {name: site.public_key() for name, site in self._hosted.items()}
        for site in self._hosted.values():
            site.enrol(roster, analyst)

    def call(self, requests: Mapping[str, bytes]) -> Mapping[str, bytes]:
        return {name: self._hosted[name].handle(request) for name, request in requests.items()}
