"""The one way in which Colonnade starts Ray: on loopback, with a token, and silent towards the outside.

Left to its defaults, Ray listens on every interface, finds its address by way of a public DNS server, and
asks the cloud metadata addresses where it is running.
"""

import logging
import os
import secrets
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, chdir, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from protocol.errors import ColonnadeError
from protocol.transport.roster import Address

_QUIET = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name, this keeps Linux on loopback too.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_ENABLE_AUTO_CONNECT": "0",  # Or any call after a shutdown would start a Ray with the loud defaults.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Or under `uv run` it would zip the working folder for its workers.
}
# Ray reads its token once in the life of a process.
_TOKEN = secrets.token_hex(32)
_STORE_BYTES_PER_SITE = 64 << 20
_private = ExitStack()
_users: list[object] = []
_host: int | None = None
"""The process in which Ray has run. Its threads outlive a shutdown, and a forked child would wait for them for ever."""


@contextmanager
def quiet_ray(sites: int, meanwhile: Callable[[], object] = tuple) -> Iterator[None]:
    """Run a private Ray until the last of the blocks that need it ends. The caller's own is used as it is.

    Starting is mostly waiting, so a thread calls `meanwhile`.
    """
    _claim()
    if not _users:
        _private.enter_context(_started(sites, meanwhile))
    _users.append(user := object())
    try:
        yield
    finally:
        _users.remove(user)
        if not _users and not is_forked():
            _private.close()


def is_forked() -> bool:
    """Whether Ray belongs to a process that this one was forked from, so that it may be neither used nor stopped."""
    return _host not in (None, os.getpid())


def _claim() -> None:
    global _host
    if is_forked():
        raise ColonnadeError(
            "Ray cannot work in a process that was forked from one that has run it; "
            'use engine="inline" there, or start the process with multiprocessing.get_context("spawn")'
        )
    _host = os.getpid()


def _note_the_callers_ray() -> None:
    global _host
    if _host is None and getattr(sys.modules.get("ray"), "is_initialized", bool)():
        _host = os.getpid()


os.register_at_fork(before=_note_the_callers_ray)


@contextmanager
def _started(sites: int, meanwhile: Callable[[], object]) -> Iterator[None]:
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield
        return
    with ExitStack() as stack:
        home, starting = stack.enter_context(quiet_settings())
        import ray

        # Ray prints its warnings to standard output, where they would break --json, and has no option for it.
        stack.enter_context(_replaced(ray._private.worker, "_worker_logs_enabled", False))
        others, started = psutil.Process().children(), list[psutil.Process]()
        stack.callback(_stop, started)
        (context := threading.Thread(target=meanwhile, daemon=True)).start()
        with _uninterrupted(), starting():
            ray.init(
                address="local",
                include_dashboard=False,
                num_cpus=sites,
                object_store_memory=_STORE_BYTES_PER_SITE * (sites + 1),
                log_to_driver=False,
                logging_level=logging.ERROR,
                _temp_dir=home,
                _system_config={
                    "automatic_object_spilling_enabled": False,  # Messages stay off the disk.
                    "max_direct_call_object_size": 1 << 20,  # Up to here, the object store is a detour.
                },
            )
            started += (child for child in psutil.Process().children() if child not in others)
        context.join()
        yield


@contextmanager
def quiet_settings() -> Iterator[tuple[str, Callable[[], AbstractContextManager[None]]]]:
    """Import Ray under them. Yield a folder for its files, and a context in which to start its processes."""
    with _environment({**_QUIET, "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN", _TOKEN)}):
        import ray

        if ray._private.ray_constants.ENABLE_RAY_CLUSTER:
            raise ColonnadeError(
                "Ray was imported with settings that reach beyond this machine; import it after the "
                "simulation has started, start it yourself, or use the inline engine"
            )
        # Compiled kernels are cached under the user's own home where the package's folder is read-only.
        cache = os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))

        @contextmanager
        def starting() -> Iterator[None]:
            with _environment({"HOME": home, "XDG_CACHE_HOME": cache}), _apart_from_the_working_folder(home):
                yield

        # Ray keeps its sockets here, and their paths must be short whatever TMPDIR is.
        with tempfile.TemporaryDirectory(prefix="colonnade-", dir="/tmp", ignore_cleanup_errors=True) as home:
            Path(home, "ray_bootstrap_config.yaml").write_text("{}")  # With this, Ray does not look for a cloud.
            yield home, starting


@contextmanager
def joined(address: str) -> Iterator[None]:
    """Use a cluster that the operator runs, as it is."""
    _claim()
    # Given a loopback address, Ray would look for this machine's public one by way of an outside server.
    own = ["RAY_AUTH_MODE", *["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] * (not Address.parse(address).is_loopback)]
    with _environment({name: value for name, value in _QUIET.items() if name not in own}):
        import ray

        try:
            with tempfile.TemporaryDirectory() as empty, _apart_from_the_working_folder(empty):
                ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
        except Exception as error:
            raise ColonnadeError(f"cannot join the Ray cluster at {address} (cluster): {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


def running_ray() -> Any:
    """The module, for a call that must never start Ray as a side effect."""
    import ray

    _claim()
    if not ray.is_initialized():
        raise ColonnadeError("Ray has been shut down; close the simulation, and run the job again")
    return ray


@contextmanager
def _apart_from_the_working_folder(other: str) -> Iterator[None]:
    """Keep `ray.init` from handing the user's folder to the workers.

    They would put it first on their path, where a user's protocol.py hides ours. Under `uv run` they would get a zip
    of it too, and a Ray that was imported before us has not seen the variable that turns that off.
    """
    constants = sys.modules["ray"]._private.ray_constants
    with chdir(other), _replaced(constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False):
        yield


def _stop(started: list[psutil.Process]) -> None:
    """Shut Ray down, and end the helpers that it loses track of when they are still starting."""
    with _uninterrupted():
        helpers = []
        for process in started:
            with suppress(psutil.NoSuchProcess):
                helpers += process.children(recursive=True)
        ray = sys.modules["ray"]
        if started and (node := ray._private.worker._global_node):
            # It holds nothing worth saving, and would be given a second to do so.
            node.kill_all_processes = lambda kill=node.kill_all_processes, **how: kill(
                **how | {"allow_graceful": False}
            )
        ray.shutdown()
        for process in helpers:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the block ends. A Ray that is half started or half stopped leaves processes."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held = []
    usual = signal.signal(signal.SIGINT, lambda number, frame: held.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if held:
            signal.raise_signal(signal.SIGINT)


@contextmanager
def _replaced(module: object, name: str, value: object) -> Iterator[None]:
    before = getattr(module, name)
    setattr(module, name, value)
    try:
        yield
    finally:
        setattr(module, name, before)


@contextmanager
def _environment(settings: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(before)
