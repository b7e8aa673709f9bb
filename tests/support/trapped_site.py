"""The real command line, but a site stops at the request that the file $TRAP names, until it is released."""

import os
import time
from pathlib import Path

from colonnade.cli import main
from site_agent.session import Session

TRAP = Path(os.environ["TRAP"])
answer = Session.answer


def answer_after_the_trap(session, request):
    kind, passes = TRAP.read_text().split() if TRAP.exists() else ("", 0)
    if request.WhichOneof("body") == kind and int(passes):
        TRAP.write_text(f"{kind} {int(passes) - 1}")
    elif request.WhichOneof("body") == kind:
        sprung = TRAP.rename(TRAP.with_suffix(".sprung"))
        while sprung.exists():
            time.sleep(0.01)
    return answer(session, request)


Session.answer = answer_after_the_trap
main()
