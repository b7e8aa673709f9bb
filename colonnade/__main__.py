import sys
from pathlib import Path

# `python -m` looks in the working folder first, where a user's protocol.py or optimizer.py would hide ours.
if sys.path and Path(sys.path[0]) == Path.cwd() != Path(__file__).parents[1]:
    del sys.path[0]

from colonnade.cli import program

program()
