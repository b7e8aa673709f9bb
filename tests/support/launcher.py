"""The real command line, with three controls for the test that starts it, all in the working folder.

- $TIMEOUTS is a JSON object of module settings to replace, so that the test need not sleep through the real ones.
- The file `clock` holds the seconds by which certificates are to seem older than they are.
- A site stops at the request that the file $TRAP names, until it is released.
"""

import json
import os
import pkgutil
import time
from datetime import datetime, timedelta
from pathlib import Path

from colonnade.cli import program
from protocol.transport import roster
from site_agent.handlers.handler import Handler

TRAP, CLOCK = Path(os.environ["TRAP"]), Path("clock").absolute()
answer = Handler.__call__


def answer_after_the_trap(handler, session, request):
    kind, passes = TRAP.read_text().split() if TRAP.exists() else ("", 0)
    if request.WhichOneof("body") == kind and int(passes):
        TRAP.write_text(f"{kind} {int(passes) - 1}")
    elif request.WhichOneof("body") == kind:
        sprung = TRAP.rename(TRAP.with_suffix(".sprung"))
        while sprung.exists():
            time.sleep(0.01)
    return answer(handler, session, request)


class AdjustableClock(datetime):
    @classmethod
    def now(cls, tz=None):
        return datetime.now(tz) + timedelta(seconds=float(CLOCK.read_text()) if CLOCK.exists() else 0)


def replace(owner, name, value):
    getattr(owner, name)  # Fail if it has been renamed, rather than set something that nobody reads.
    setattr(owner, name, value)


for setting, seconds in json.loads(os.environ["TIMEOUTS"]).items():
    module, _, name = setting.rpartition(".")
    replace(pkgutil.resolve_name(module), name, seconds)
replace(roster, "datetime", AdjustableClock)
replace(Handler, "__call__", answer_after_the_trap)
program()
