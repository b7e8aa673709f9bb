"""Runs a step apart from its caller. A solver cannot be interrupted, but it can be left, or its process killed."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from protocol.errors import ColonnadeError

Outcome = TypeVar("Outcome")


def interruptibly(step: Callable[[], Outcome]) -> Outcome:
    """Wait for `step` from outside, which lets Ctrl-C through. An executor's thread would hold up the exit."""
    future = Future[Outcome]()

    def take() -> None:
        try:
            future.set_result(step())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=take, daemon=True).start()
    return future.result()


def aside(unwanted: Callable[[], bool], step: Callable[..., Any], *arguments: Any) -> Any:
    """Return `step(*arguments)` from a process of its own, or give it up once it is `unwanted`."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_take, args=(theirs, step, arguments), daemon=True)
    with theirs:
        child.start()
    try:
        while not ours.poll(0.1):
            if unwanted():
                raise CancelledError
        outcome = ours.recv()
    except EOFError:
        raise ColonnadeError("the coordinator's solver was killed; check that it has enough memory") from None
    finally:
        child.kill()
        child.join()
        ours.close()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _take(parent: Connection, step: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        parent.send(step(*arguments))
    except Exception as error:
        parent.send(error)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
