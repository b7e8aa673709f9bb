"""The one error that users are meant to see."""

from collections.abc import Collection


class ColonnadeError(Exception):
    """A problem that the user can put right. The text is one line with the cause and the remedy.

    Raised at a site, the text travels to the analyst. So it may name columns and counts, but never a cell.
    """


def suggestion(name: str, known: Collection[str]) -> str:
    """Return the remedy for an unknown name: the closest of the `known` ones, or all of them if none is close."""
    import difflib

    close = difflib.get_close_matches(name.casefold(), known, n=1)
    return f"did you mean {close[0]!r}?" if close else f"use {', '.join(known)}"
