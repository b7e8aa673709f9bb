"""Gives the public API complete signatures and docstrings, while each parameter is described only once."""

import functools
import inspect
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from protocol.errors import ColonnadeError, suggestion

Public = TypeVar("Public", bound=Callable[..., Any])

_SECTION = re.compile(r"\n\n(?=[A-Z]\w+\n-+\n)")
_PARAMETERS = "Parameters\n----------\n"
_ENTRY = re.compile(r"^(\w+) : (.+?)(?:, optional|, default=.*)?((?:\n .*)+)", re.MULTILINE)


class UnknownKeywordError(ColonnadeError, TypeError):
    """Also a TypeError, because that is what Python itself raises for an unknown keyword."""


def public(*sources: object) -> Callable[[Public], Public]:
    """Decorate a public function, method or class.

    Its NumPy-style docstring gets an entry for each parameter, in the order of the signature and with the default.
    A description comes from its own docstring, or else from those of its base classes, or else from `sources`, which
    are docstrings or objects that have one. A call with an unknown keyword raises an error that suggests a known one.
    """

    def decorate(target: Any) -> Any:
        function = vars(target)["__init__"] if isinstance(target, type) else target
        parameters = {name: each for name, each in inspect.signature(function).parameters.items() if name != "self"}
        owners = target.__mro__ if isinstance(target, type) else [target]
        target.__doc__ = _completed(target.__doc__ or "", parameters.values(), [*owners, *sources])

        @functools.wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            if not keywords.keys() <= parameters.keys():
                unknown = next(name for name in keywords if name not in parameters)
                raise UnknownKeywordError(
                    f"{target.__name__}() has no parameter {unknown!r}; {suggestion(unknown, parameters)}"
                )
            return function(*arguments, **keywords)

        if not isinstance(target, type):
            return checked
        target.__init__ = checked  # type: ignore[misc]
        return target

    return decorate


def takes_settings_of(job: Callable[..., object], default: object = None) -> Callable[[Public], Public]:
    """Decorate a function that passes its `**keywords` on to `job`, so that its signature lists them by name.

    A `default` replaces the defaults of all of them.
    """

    def decorate(function: Any) -> Any:
        signature = inspect.signature(function)
        own = [each for each in signature.parameters.values() if each.kind < each.VAR_POSITIONAL]
        settings = [*inspect.signature(job).parameters.values()]
        if default is not None:
            settings = [each.replace(default=default) for each in settings]
        function.__signature__ = signature.replace(parameters=[*own, *settings])
        return function

    return decorate


def _completed(docstring: str, parameters: Iterable[inspect.Parameter], sources: list[object]) -> str:
    described: dict[str, tuple[str, str]] = {}
    for source in sources:
        text = source if isinstance(source, str) else source.__doc__ or ""
        for name, kind, description in _ENTRY.findall(inspect.cleandoc(text).partition(_PARAMETERS)[2]):
            described.setdefault(name, (kind, description))
    entries = [
        f"{each.name} : {described[each.name][0]}{_default_note(each.default)}{described[each.name][1]}"
        for each in parameters
        if each.name in described
    ]
    summary, *sections = _SECTION.split(inspect.cleandoc(docstring))
    others = [section for section in sections if not section.startswith(_PARAMETERS)]
    return "\n\n".join([summary, _PARAMETERS + "\n".join(entries), *others])


def _default_note(default: object) -> str:
    if default is inspect.Parameter.empty:
        return ""
    return f", default={default!r}" if isinstance(default, str | int | float) else ", optional"
