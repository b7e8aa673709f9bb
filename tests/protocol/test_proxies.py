"""Sites and analysts behind an HTTP proxy. Only the test's own proxy, on loopback, knows the coordinator's name."""

import base64
import os
import select
import socket
import socketserver
import threading
from contextlib import suppress

import pytest

from colonnade import ColonnadeError, Rank
from colonnade.deployed import connection
from protocol.transport.proxies import proxy_for
from protocol.transport.roster import Address
from tests.support.cases import deal, mixed_table, submit
from tests.support.federation import Federation, eventually, free_port

HUB = "hub.colonnade.invalid"


class Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        head = list(iter(lambda: self.rfile.readline().decode().strip(), ""))
        method, target, _ = head[0].split()
        self.server.requests.append((method, target))
        given = [line.split()[-1] for line in head if line.lower().startswith("proxy-authorization:")]
        if given != [base64.b64encode(b"ann:s3cret@:/").decode()]:
            self.wfile.write(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
            return
        try:
            hub = socket.create_connection(("127.0.0.1", int(target.rpartition(":")[2])))
        except OSError:
            self.wfile.write(b"HTTP/1.1 502 Bad Gateway\r\n\r\n")
            return
        with hub, suppress(OSError):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {hub: self.connection, self.connection: hub}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)


@pytest.fixture(autouse=True)
def _without_the_machines_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def proxy():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads, server.requests = True, []
        server.place = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def federation():
    with Federation("parties", deal(mixed_table(0), 1), host=HUB) as federation:
        yield federation


def chosen(monkeypatch, host="hub.example.org", **variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    found = proxy_for(Address(host, 7443))
    return found and str(found.address)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, None),
        ({"HTTPS_PROXY": "http://a:1"}, "a:1"),
        ({"https_proxy": "a:1", "HTTPS_PROXY": "b:2"}, "a:1"),
        ({"https_proxy": "", "HTTPS_PROXY": "HTTP://b:2/"}, "b:2"),
        ({"HTTPS_PROXY": "a:1", "all_proxy": "socks5://b:2"}, "a:1"),
        ({"all_proxy": "a:1", "ALL_PROXY": "b:2"}, "a:1"),
        ({"ALL_PROXY": "b"}, "b:1080"),
        ({"https_proxy": "ann:p@ss@[fd00::1]:3128"}, "[fd00::1]:3128"),
        ({"HTTP_PROXY": "a:1"}, None),
        ({"https_proxy": "a:1", "no_proxy": "other.org", "NO_PROXY": "*"}, "a:1"),
        ({"https_proxy": "socks5://a:1", "no_proxy": "*"}, None),
        # These are gRPC's own.
        ({"grpc_proxy": "http://a:1", "https_proxy": "b:2"}, "a:1"),
        ({"grpc_proxy": "", "https_proxy": "b:2"}, None),
        ({"http_proxy": "http://a:1"}, "a:1"),
        ({"http_proxy": "http://a:1", "https_proxy": ""}, None),
        ({"https_proxy": "a:1", "no_grpc_proxy": "example.org"}, None),
    ],
)
def test_the_proxy_is_chosen_as_curl_chooses_it(monkeypatch, variables, expected):
    assert chosen(monkeypatch, **variables) == expected


@pytest.mark.parametrize("variable", ["no_proxy", "NO_PROXY"])
@pytest.mark.parametrize(
    ("host", "exempt", "not_exempt"),
    [
        ("Hub.example.org", ["*", "hub.EXAMPLE.org", "a, .example.org", "a org."], ["ample.org", "a, ,", "a,*", "."]),
        ("example.org.", [".example.org"], ["hub.example.org", "10.0.0.0/8"]),
        ("10.1.2.3", ["10.1.2.3", "a,10.0.0.0/8", "10.1.2.9/24"], ["2.3", "10.2.0.0/16", "::/0", "10.0.0.0/x"]),
        ("fd00::1", ["fd00:0::1", "fd00::/8"], ["fd00::2", "0.0.0.0/0"]),
    ],
)
def test_no_proxy_matches_whole_labels_and_networks(monkeypatch, variable, host, exempt, not_exempt):
    found = {each: chosen(monkeypatch, host, HTTPS_PROXY="a:1", **{variable: each}) for each in exempt + not_exempt}
    assert found == dict.fromkeys(exempt) | dict.fromkeys(not_exempt, "a:1")


@pytest.mark.parametrize(
    "value",
    [
        "socks5://ann:4321@127.0.0.1:1",
        "https://ann:4321@127.0.0.1:1",
        "http://ann:4321/x@127.0.0.1:1",
        "ann:4321#@127.0.0.1:1",
        "ann:4321://x@127.0.0.1:1",
        "http://ann:4321@",
        "ann:4321@127.0.0.1:port",
        "ann:4321@[::1",
    ],
)
def test_a_proxy_that_cannot_be_used_is_refused_without_its_password(monkeypatch, value):
    with pytest.raises(ColonnadeError, match="HTTPS_PROXY") as error:
        chosen(monkeypatch, HTTPS_PROXY=value)
    assert "4321" not in str(error.value)


def test_a_site_and_an_analyst_stop_at_a_proxy_that_cannot_be_used(cli, federation, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:1")
    cli("jobs", "list", *federation.options()).fails_with("ALL_PROXY", "http://")
    federation.start("s0")
    assert federation.processes["s0"].wait(timeout=90) == 1
    assert federation.log("s0").splitlines()[-1].startswith("Error: ALL_PROXY")


def test_a_job_runs_through_a_proxy_with_a_password_and_no_scheme(federation, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"ann:s3cret%40:%2F@{proxy.place}")
    monkeypatch.setenv("no_proxy", "nade.invalid")  # By gRPC's own rules, this would exempt the coordinator.
    federation.start("s0")
    eventually(lambda: "(HTTP 502)" in federation.log("s0"))
    federation.start("hub", f"--listen=127.0.0.1:{federation.port}")
    with federation.connected().analyst() as analyst:
        assert analyst.rank(label="y") == submit(list(federation.files.values()), Rank(label="y"))
    assert set(proxy.requests) == {("CONNECT", federation.address)}
    assert "s3cret" not in federation.log("s0")

    # The diagnosis takes the same route, so it gets to see the coordinator's certificate.
    roster = federation.write_roster("other.toml", hub="legal", analysts=["risk"])
    with pytest.raises(ColonnadeError, match="is not the coordinator's"):
        federation.analyst(roster=roster).jobs()


def test_a_proxy_that_refuses_or_is_away_is_named(cli, federation, proxy, monkeypatch):
    monkeypatch.setattr(connection, "SECONDS_TO_FIND", 0.1)
    for place, cause in ((proxy.place, "credentials"), (f"127.0.0.1:{free_port()}", "Connection refused")):
        monkeypatch.setenv("HTTPS_PROXY", f"http://ann:mistaken@{place}")
        outcome = cli("jobs", "list", *federation.options())
        outcome.fails_with(f"the proxy at {place} (HTTPS_PROXY)", cause)
        assert "mistaken" not in outcome.err
