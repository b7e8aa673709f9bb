"""The only place where Colonnade starts Ray: on loopback, with an authentication token, and with no outside traffic.

By default, Ray listens on every interface, finds its own address by way of a public DNS server, and queries the cloud
metadata addresses to learn where it is running.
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
    # Otherwise any call after a shutdown would start a new Ray with the default settings.
    "RAY_ENABLE_AUTO_CONNECT": "0",
    # Otherwise, under `uv run`, Ray would zip the working folder for its workers.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
# Ray reads its token once in the life of a process.
_TOKEN = secrets.token_hex(32)
_STORE_BYTES_PER_SITE = 64 << 20
_private_ray = ExitStack()
_users: list[object] = []
_owner_pid: int | None = None
"""The process in which Ray has run. Ray's threads outlive a shutdown, and a forked child would hang on them."""


@contextmanager
def quiet_ray(sites: int, meanwhile: Callable[[], object] = tuple) -> Iterator[None]:
    """Run a private Ray until the last `with` block that needs it ends. A Ray that the caller started is used as is.

    Starting Ray is mostly waiting, so `meanwhile` is called in a thread during that time.
    """
    _claim_ray()
    if not _users:
        _private_ray.enter_context(_started(sites, meanwhile))
    _users.append(user := object())
    try:
        yield
    finally:
        _users.remove(user)
        if not _users and not is_forked():
            _private_ray.close()


def is_forked() -> bool:
    """Check whether this process was forked from one that ran Ray. If so, it must neither use nor stop Ray."""
    return _owner_pid not in (None, os.getpid())


def _claim_ray() -> None:
    global _owner_pid
    if is_forked():
        raise ColonnadeError(
            "Ray cannot work in a process that was forked from one that has run it; "
            'use engine="inline" there, or start the process with multiprocessing.get_context("spawn")'
        )
    _owner_pid = os.getpid()


def _record_existing_ray() -> None:
    global _owner_pid
    if _owner_pid is None and getattr(sys.modules.get("ray"), "is_initialized", bool)():
        _owner_pid = os.getpid()


os.register_at_fork(before=_record_existing_ray)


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
        (background := threading.Thread(target=meanwhile, daemon=True)).start()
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
                    "max_direct_call_object_size": 1 << 20,  # Smaller messages skip the object store, which is slower.
                },
            )
            started += (child for child in psutil.Process().children() if child not in others)
        background.join()
        yield


@contextmanager
def quiet_settings() -> Iterator[tuple[str, Callable[[], AbstractContextManager[None]]]]:
    """Import Ray with the quiet settings. Yield a folder for its files, and a context in which to start it."""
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
            with _environment({"HOME": home, "XDG_CACHE_HOME": cache}), _hide_working_folder(home):
                yield

        # Ray keeps its sockets here, and their paths must be short whatever TMPDIR is.
        with tempfile.TemporaryDirectory(prefix="colonnade-", dir="/tmp", ignore_cleanup_errors=True) as home:
            Path(home, "ray_bootstrap_config.yaml").write_text("{}")  # With this, Ray does not look for a cloud.
            yield home, starting


@contextmanager
def joined(address: str) -> Iterator[None]:
    """Connect to a Ray cluster that the site's operator runs, without changing its settings."""
    _claim_ray()
    settings = dict(_QUIET)
    del settings["RAY_AUTH_MODE"]
    # A loopback address keeps this setting. Otherwise Ray would find this machine's public address by way of an
    # outside server.
    if not Address.parse(address).is_loopback:
        del settings["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"]
    with _environment(settings):
        import ray

        try:
            with tempfile.TemporaryDirectory() as empty, _hide_working_folder(empty):
                ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
        except Exception as error:
            raise ColonnadeError(f"cannot join the Ray cluster at {address} (cluster): {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


def running_ray() -> Any:
    """Return the `ray` module if Ray is running, and raise otherwise, so that no call starts Ray as a side effect."""
    import ray

    _claim_ray()
    if not ray.is_initialized():
        raise ColonnadeError("Ray has been shut down; close the simulation, and run the job again")
    return ray


@contextmanager
def _hide_working_folder(other: str) -> Iterator[None]:
    """Change to the folder `other`, so that `ray.init` does not pass the user's working folder to the workers.

    They would put it first on their path, where a user's protocol.py would shadow our package. Under `uv run` they
    would also get a zip of it, since a Ray that was imported before Colonnade has not seen the variable that turns this
    off.
    """
    constants = sys.modules["ray"]._private.ray_constants
    with chdir(other), _replaced(constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False):
        yield


def _stop(started: list[psutil.Process]) -> None:
    """Shut Ray down, and kill the helper processes that it loses track of if they are still starting."""
    with _uninterrupted():
        helpers = []
        for process in started:
            with suppress(psutil.NoSuchProcess):
                helpers += process.children(recursive=True)
        ray = sys.modules["ray"]
        if started and (node := ray._private.worker._global_node):
            # Skip the graceful shutdown, which takes a second. The node holds nothing worth saving.
            node.kill_all_processes = lambda kill=node.kill_all_processes, **how: kill(
                **how | {"allow_graceful": False}
            )
        ray.shutdown()
        for process in helpers:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Defer Ctrl-C until the block ends. Interrupting Ray while it starts or stops would leave processes behind."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    interrupts = []
    previous_handler = signal.signal(signal.SIGINT, lambda number, frame: interrupts.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)
        if interrupts:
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
