"""A job asks only the sites that it needs."""

import pytest

from colonnade.engines.hosting import InlineTransport
from coordinator.api.jobs import Train
from coordinator.api.progress import quiet
from coordinator.rows.alignment import agree_key, align
from coordinator.sites import Sites
from protocol.errors import ColonnadeError
from site_agent.governance.policy import Policy
from tests.support.cases import mixed_table, write

TABLE = mixed_table(0)
TABLES = {"a": TABLE[["y", "n0"]][:300], "b": TABLE[["y", "n1"]], "c": TABLE[["y", "n2"]]}


class Attendance(InlineTransport):
    """Remembers which sites it has called."""

    def __init__(self):
        super().__init__({name: Policy(f, "id", labels=["y"]) for name, f in zip(TABLES, write(TABLES), strict=True)})
        self.called = set()

    def call(self, requests):
        self.called |= set(requests)
        return super().call(requests)


def test_some_sites_of_a_session_can_go_on_in_a_new_one_without_the_others():
    transport = Attendance()
    everyone = Sites(transport, quiet)
    agree_key(everyone)
    transport.called.clear()
    federation = align(everyone.among(["c", "b"]), Train(label="y", holdout=0))
    assert transport.called == {"b", "c"}
    assert federation.alignment.training == len(TABLE)
    assert (everyone.names, federation.sites.names) == (["a", "b", "c"], ["b", "c"])


@pytest.mark.parametrize(("names", "error"), [(["a", "d"], "no site 'd'; choose among a, b, c"), ([], "at least one")])
def test_sites_must_be_chosen_among_those_there_are(names, error):
    with pytest.raises(ColonnadeError, match=error):
        Sites(Attendance(), quiet).among(names)
