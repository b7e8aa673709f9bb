"""Site agents that a test calls directly, with no simulation and no server."""

from pathlib import Path

from colonnade.engines.hosting import InlineTransport
from coordinator.api.progress import quiet
from coordinator.execute import execute
from coordinator.sites import JobContext
from site_agent.agent import Agent, OperatorSettings
from site_agent.governance.policy import Policy
from site_agent.governance.policy_files import read_policy
from tests.support.cases import mixed_table, write
from tests.support.federation import Federation

TABLE = mixed_table(0)
SITES = {"a": TABLE[["y", "n0", "colour"]], "b": TABLE[["y", "n1", "n2"]]}


class Sites:
    """Agents with state folders. Every job meets new ones, as after a restart."""

    def __init__(self, tables=SITES):
        self.files = write(tables)
        self.federation = Federation(".", self.files)
        self.sites, self.sent = list(tables), {name: [] for name in tables}
        for name in tables:
            Path(f"{name}.state").mkdir()

    def run(self, job, name="first", **context):
        self._agents = {site: self._agent(site) for site in self.sites}
        return execute(job, self, quiet, JobContext(name, **context))

    def _agent(self, site):
        member, policy = self.federation.member(site), read_policy(f"{site}.toml")
        return Agent(member.identity, lambda: OperatorSettings(member.roster.signers, policy, {"": b""}), policy.state)

    def call(self, requests):
        replies = {site: self._agents[site].handle(request) for site, request in requests.items()}
        for site, reply in replies.items():
            self.sent[site].append(reply)
        return replies


def approve_everything(cli, site):
    [request] = cli("site", "pending", f"--policy={site}.toml", "--json").json["pending"]
    assert cli("site", "approve", request["number"], f"--policy={site}.toml").status == 0
    return request["request"]


def site_with(**settings):
    [file] = write({"a": mixed_table(0)})
    return InlineTransport({"a": Policy(file, "id", **{"labels": ["y"], **settings})})
