"""The one error that users are meant to see."""


class ColonnadeError(Exception):
    """A problem that the user can put right. The text is one line with the cause and the remedy.

    Raised at a site, the text travels to the analyst. So it may name columns and counts, but never a cell.
    """
