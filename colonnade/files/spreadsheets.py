"""Keeps users' text from being run as a formula when a CSV file is opened in a spreadsheet."""

import re

# A spreadsheet that expects another separator starts a cell after any of these.
_FORMULA = re.compile(r"""(^|[,;\t\r\n])(?=[\s"]*[=+@-])""")
_NUMBER = re.compile(r"-\d+(\.\d+)?|\+[1-9]\d{5,}", re.ASCII)  # A negative number, or a phone number in E.164 form.


def as_text(cell: str) -> str:
    """Insert an apostrophe wherever a formula could start."""
    return cell if _NUMBER.fullmatch(cell) else _FORMULA.sub(r"\1'", cell)
