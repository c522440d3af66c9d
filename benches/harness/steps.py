"""Commands that prepare a run, and word of their progress."""

import shlex
import subprocess
import sys
from pathlib import Path


class SetupError(Exception):
    """Something that a run needs could not be found or made."""


def say(message: str) -> None:
    """Shows progress. Stdout is kept for the report."""
    print(message, file=sys.stderr, flush=True)


def call(*command: str | Path) -> str:
    """Runs a command that must succeed, and returns its stdout."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    except OSError as error:
        raise SetupError(f"cannot run {words[0]}: {error.strerror}") from error
    if done.returncode != 0:
        raise SetupError(f"{shlex.join(words)} failed:\n{done.stderr.strip()}")
    return done.stdout
