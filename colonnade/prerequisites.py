"""Checks the platform, and that no module hides one of Colonnade's packages, without importing those packages."""

import sys
from importlib.util import find_spec
from pathlib import Path

_PACKAGES = ["coordinator", "optimizer", "protocol", "site_agent"]


def check_prerequisites() -> None:
    """Raise ImportError rather than `ColonnadeError`, since the package that defines the latter may be hidden."""
    if sys.platform == "win32":
        raise ImportError("Colonnade does not run on Windows itself; install it in WSL (`wsl --install`)")
    for name in _PACKAGES:
        if other := _hiding(name):
            raise ImportError(
                f"{other} hides Colonnade's own package {name!r}; rename it, or take its folder off Python's path",
                name=name,
            )


def _hiding(name: str) -> str | None:
    """Return the module that `import name` would find in place of our package, if any, without running it."""
    if name in sys.modules:
        file = getattr(sys.modules[name], "__file__", None)
    elif spec := find_spec(name):
        file = spec.origin
    else:
        return None
    if file is None:
        return f"another module named {name}"
    return None if Path(file).parent.resolve() == (Path(__file__).parents[1] / name).resolve() else file
