"""The entry point of the `colonnade` command and of `python -m colonnade`."""

import sys
from pathlib import Path

from colonnade.prerequisites import check_prerequisites


def start() -> None:
    try:
        check_prerequisites()
    except ImportError as error:
        sys.exit(f"Error: {error}")
    from colonnade.cli import program

    program()


if __name__ == "__main__":
    # `python -m` looks in the working folder first, where a user's protocol.py or optimizer.py would hide ours.
    if sys.path and Path(sys.path[0]) == Path.cwd() != Path(__file__).parents[1]:
        del sys.path[0]
    start()
