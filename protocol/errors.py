"""The one error that users are meant to see."""

from collections.abc import Collection


class ColonnadeError(Exception):
    """A problem that the user can fix. The message is one line that gives the cause and the remedy.

    If it is raised at a site, the message is sent to the analyst. So it may name columns and counts, but must never
    quote a value from the table.
    """


def suggestion(name: str, known: Collection[str]) -> str:
    """Return the remedy for an unknown name: the closest of the `known` ones, or all of them if none is close."""
    import difflib

    close = difflib.get_close_matches(name.casefold(), known, n=1)
    return f"did you mean {close[0]!r}?" if close else f"use {', '.join(known)}"
