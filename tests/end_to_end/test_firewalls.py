"""Sites behind a firewall, in network namespaces that the test makes. The two ends have no route anywhere else."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import asdict

import pytest

from colonnade import Run
from tests.support.cases import deal, mixed_table, submit
from tests.support.federation import COMMAND, FREQUENT_PINGS, QUICK_HANG_UP, Federation, eventually

pytestmark = pytest.mark.slow

HUB, SITES = "10.77.0.1", "10.77.0.2"
INSIDE = {side: ["ip", "netns", "exec", f"colonnade-{os.getpid()}-{side}"] for side in ("hub", "sites")}
IDLE_SECONDS = 3
FIREWALL = """
table inet firewall {
    chain input { type filter hook input priority 0; policy drop; ct state established accept; }
    chain output { type filter hook output priority 0; policy accept; ct state invalid drop; }
}
"""
CUT = """
table inet cut {
    chain input { type filter hook input priority -1; policy drop; }
    chain output { type filter hook output priority -1; policy drop; }
}
"""


def inside(side, *words, **settings):
    return subprocess.run([*INSIDE[side], *words], capture_output=True, text=True, timeout=200, **settings)


@pytest.fixture
def federation(timeouts):
    """The firewall lets nothing in that the sites did not start, and forgets a connection that falls idle."""
    hub, sites = (prefix[-1] for prefix in INSIDE.values())
    steps = [
        f"ip netns add {hub}",
        f"ip netns add {sites}",
        f"ip link add wire netns {hub} type veth peer name wire netns {sites}",
        *(f"ip -n {side} address add {host}/30 dev wire" for side, host in ((hub, HUB), (sites, SITES))),
        *(f"ip -n {side} link set {device} up" for side in (hub, sites) for device in ("lo", "wire")),
        f"ip netns exec {sites} nft -f -",
        f"ip netns exec {sites} sysctl net.netfilter.nf_conntrack_tcp_loose=0",
        f"ip netns exec {sites} sysctl net.netfilter.nf_conntrack_tcp_timeout_established={IDLE_SECONDS}",
    ]
    if not all(map(shutil.which, ["ip", "nft", "sysctl"])):
        pytest.skip("needs iproute2, nftables and procps")
    try:
        for step in steps:
            if subprocess.run(step.split(), input=FIREWALL, text=True, capture_output=True).returncode:
                pytest.skip(f"cannot make network namespaces with a firewall here ({step})")
        with Federation("parties", deal(mixed_table(0), 2), host=HUB, timeouts=timeouts) as federation:
            federation.prefixes = {"hub": INSIDE["hub"], "s0": INSIDE["sites"], "s1": INSIDE["sites"]}
            yield federation.start_all()
    finally:
        for side in (hub, sites):
            subprocess.run(["ip", "netns", "delete", side], capture_output=True)


def analyst(federation, *words):
    return json.loads(inside("hub", *COMMAND, *words, "--json", *federation.options(), check=True).stdout)


def expected(federation):
    return json.loads(json.dumps(asdict(submit(list(federation.files.values()), Run(label="y")))))


@pytest.mark.parametrize("timeouts", [FREQUENT_PINGS], ids=["frequent pings"])
def test_sites_that_accept_nothing_stay_connected_over_a_link_that_drops_idle_connections(federation):
    assert inside("sites", "ss", "--listening", "--tcp", "--udp", "--no-header").stdout == ""
    inbound = f"import socket; socket.create_connection(('{SITES}', 7), timeout=1)"
    assert "timed out" in inside("hub", sys.executable, "-c", inbound).stderr
    # A plain connection shows that the link does lose those that fall idle.
    idle = (
        f"import socket, time; line = socket.create_connection(('{HUB}', {federation.port}), timeout=2); "
        f"time.sleep({IDLE_SECONDS + 2}); line.send(b'hello'); line.recv(1)"
    )
    assert "timed out" in inside("sites", sys.executable, "-c", idle).stderr
    assert analyst(federation, "run", "--label=y") == expected(federation)
    assert "is gone" not in federation.log("hub")


@pytest.mark.parametrize("timeouts", [QUICK_HANG_UP], ids=["quick hang-up"])
def test_a_job_rides_out_a_link_that_is_cut_until_both_ends_hang_up(federation):
    federation.set_trap("s0", "weigh")
    name = analyst(federation, "run", "--label=y", "--detach")["job"]
    federation.trapped("s0")
    inside("sites", "nft", "-f", "-", input=CUT, check=True)
    federation.release("s0")
    eventually(lambda: "Site s0 is gone" in federation.log("hub"))
    eventually(lambda: "reconnecting" in federation.log("s0"))
    inside("sites", "nft", "delete", "table", "inet", "cut", check=True)
    assert analyst(federation, "jobs", "fetch", name) == expected(federation)
    assert len({record["session"] for record in federation.audit("s0", name)} - {""}) == 1
