"""Sets up logging and signal handling for the coordinator's process and for a site's."""

import logging
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def as_a_server() -> Iterator[None]:
    """Log to standard error, and exit at once on SIGINT or SIGTERM. Both servers are safe to kill at any moment."""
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
