"""A federation of real processes in a folder, on loopback unless a test brings network namespaces."""

import json
import os
import socket
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from colonnade import Deployment
from colonnade.deployed.identities import create_identity
from protocol.crypto import certificates
from protocol.crypto.handshake import Identity
from protocol.transport.roster import Member

COMMAND = [sys.executable, "-P", "-m", "colonnade"]
LAUNCHER = [sys.executable, "-P", str(Path(__file__).with_name("launcher.py"))]

# Settings that the launcher replaces, in seconds. Every federation redials quickly, and a test may ask for the others.
QUICK_REDIAL = {"site_agent.client._LONGEST_PAUSE": 0.5}
FREQUENT_PINGS = {"protocol.transport.calls._SECONDS_BETWEEN_PINGS": 0.5}
QUICK_HANG_UP = FREQUENT_PINGS | {"protocol.transport.calls._SECONDS_TO_ANSWER_PING": 3}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


class Federation:
    """The coordinator is `hub`, the analysts are `risk` and `legal`, and each file makes a site."""

    def __init__(self, folder, files, host="127.0.0.1", command=LAUNCHER, timeouts=None, **policy):
        self.folder, self.port = Path(folder).absolute(), free_port()
        self.address = f"{host}:{self.port}"
        self.files = {Path(file).stem: Path(file).absolute() for file in files}
        self.processes, self.prefixes, self._last_words = {}, {}, {}
        self._command, self._timeouts = command, QUICK_REDIAL | (timeouts or {})
        for party in ("hub", "risk", "legal", *self.files):
            create_identity(party, self.folder, days=365)
        self.file = self.write_roster("federation.toml")
        for site in self.files:
            self.write_policy(site, **policy)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for party in list(self.processes):
            self.kill(party)

    def write_roster(self, name, address=None, sites=None, analysts=("risk", "legal"), hub="hub"):
        lines = ["[coordinator]", f'address = "{address or self.address}"', f'certificate = "{hub}.crt"']
        for section, parties in (("sites", sites or self.files), ("analysts", analysts)):
            lines += [f"[{section}]", *(f'{party} = "{party}.crt"' for party in parties)]
        (self.folder / name).write_text("\n".join(lines))
        return self.folder / name

    def write_policy(self, site, **changes):
        settings = {"data": str(self.files[site]), "id": "id", "labels": ["y"], "columns": ["*"]} | changes
        self.policy(site).write_text("\n".join(f"{key} = {json.dumps(value)}" for key, value in settings.items()))

    def reissue(self, party, seconds):
        """Give a party's key a certificate that expires this soon."""
        identity = Identity(party, certificates.read_key(self.key(party)))
        certificate = certificates.issue(identity, datetime.now(UTC) + timedelta(seconds=seconds))
        (self.folder / f"{party}.crt").write_bytes(certificates.pem_of(certificate))

    def advance_clock(self, seconds):
        """Have the coordinator and the sites check certificates as they would this much later."""
        (self.folder / "draft").write_text(str(seconds))
        (self.folder / "draft").replace(self.folder / "clock")

    def policy(self, site):
        return self.folder / f"{site}.toml"

    def key(self, party):
        return self.folder / f"{party}.key"

    def member(self, party, roster=None):
        return Member.read(roster or self.file, self.key(party))

    def options(self, party="risk", roster=None):
        return [f"--federation={roster or self.file}", f"--key={self.key(party)}"]

    def analyst(self, party="risk", roster=None, **settings):
        return Deployment(roster or self.file, self.key(party), **settings)

    def start(self, party, *more, roster=None):
        verb = ["serve"] if party == "hub" else ["site", "serve", f"--policy={party}.toml"]
        words = [*self._command, *verb]
        self._last_words[party] = [*self.prefixes.get(party, []), *words, *self.options(party, roster), *more]
        self.restart(party)

    def start_all(self, *coordinator_options):
        for site in self.files:
            self.start(site)
        self.start("hub", *coordinator_options)
        return self.connected()

    def connected(self):
        eventually(lambda: all(f"Site {site} is connected" in self.log("hub") for site in self.files))
        return self

    def restart(self, party):
        self.kill(party)
        environment = os.environ | {"TRAP": str(self.folder / f"{party}.trap"), "TIMEOUTS": json.dumps(self._timeouts)}
        with (self.folder / f"{party}.log").open("a") as log:
            self.processes[party] = subprocess.Popen(
                self._last_words[party], stderr=log, env=environment, cwd=self.folder
            )

    def kill(self, party):
        if process := self.processes.pop(party, None):
            process.kill()
            process.wait()

    def log(self, party):
        return (self.folder / f"{party}.log").read_text()

    def audit(self, site, job=None):
        lines = (self.folder / f"{site}.state" / "audit.jsonl").read_text().split("\n")[:-1]
        return [record for record in map(json.loads, lines) if job in (None, record["job"])]

    def set_trap(self, site, kind, passes=0):
        """Have a site stop before it answers a request of this kind, once it has let `passes` of them through."""
        (self.folder / "draft").write_text(f"{kind} {passes}")
        (self.folder / "draft").replace(self.folder / f"{site}.trap")

    def trapped(self, site):
        eventually((self.folder / f"{site}.sprung").exists)

    def release(self, site):
        (self.folder / f"{site}.sprung").unlink()
