"""Runs Python in a fresh interpreter."""

import os
import subprocess
import sys


def python(*words, **variables):
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, env=os.environ | variables)
