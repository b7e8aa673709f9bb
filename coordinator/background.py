"""Runs a long step in another thread or process.

A solver cannot be interrupted. But its caller can stop waiting for a thread, or kill a process.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

from protocol.errors import ColonnadeError

Outcome = TypeVar("Outcome")

# A process from multiprocessing would run the caller's script again, and cannot be started by a daemonic one.
_CHILD = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import _child_main as main; main(int(sys.argv[1]))"


def interruptibly(step: Callable[[], Outcome]) -> Outcome:
    """Run `step` in a daemon thread and wait for it, so that Ctrl-C still reaches the caller.

    An executor is not used, because its thread would delay the interpreter's exit.
    """
    future = Future[Outcome]()

    def run() -> None:
        try:
            future.set_result(step())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future.result()


def in_subprocess(is_cancelled: Callable[[], bool], step: Callable[..., Any], *arguments: Any) -> Any:
    """Return `step(*arguments)`, computed in a child process. Kill the child as soon as `is_cancelled` returns true."""
    ours, theirs = Pipe()
    with theirs:
        command = [sys.executable, "-P", "-c", _CHILD, str(theirs.fileno()), *map(str, sys.path)]
        # In a session of its own, the child does not receive a Ctrl-C that is meant for the caller.
        child = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[theirs.fileno()], start_new_session=True)
    with child, ours:
        try:
            ours.send((step, arguments))
            while not ours.poll(0.1):
                if is_cancelled():
                    raise CancelledError
            outcome = ours.recv()
        except (EOFError, OSError):
            raise ColonnadeError(_cause_of_death(child.wait())) from None
        finally:
            child.kill()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _cause_of_death(status: int) -> str:
    if status == -signal.SIGKILL:  # This is how the kernel reclaims memory.
        return "the coordinator's solver was killed; check that it has enough memory"
    ending = f"signal {-status}" if status < 0 else f"exit status {status}"
    return f"the coordinator's solver stopped with {ending}; its operator should read its log"


def _child_main(descriptor: int) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    parent = Connection(descriptor)
    step, arguments = parent.recv()
    try:
        parent.send(step(*arguments))
    except Exception as error:
        parent.send(error)


def _end_with_parent() -> None:
    os.read(0, 1)  # Nothing is written to standard input, so this returns when the parent's end closes.
    os._exit(1)
