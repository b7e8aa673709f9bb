"""What the coordinator's process and a site's have in common: a log, and a prompt end."""

import logging
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def as_a_server() -> Iterator[None]:
    """Both servers are safe to kill at any moment, so a signal need not wait for a long step."""
    lines = logging.StreamHandler()
    lines.setFormatter(form := logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%dT%H:%M:%SZ"))
    form.converter = time.gmtime
    logs = [logging.getLogger(package) for package in ("coordinator", "site_agent")]
    for log in logs:
        log.setLevel(logging.INFO)
        log.addHandler(lines)
    before = {number: signal.signal(number, lambda *_: os._exit(0)) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        for log in logs:
            log.removeHandler(lines)
