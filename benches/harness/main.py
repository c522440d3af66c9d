"""Runs the chosen set and saves its report."""

import tempfile
from pathlib import Path

from harness.layout import TARGET
from harness.options import parse
from harness.report.document import publish
from harness.session import Session
from harness.sets import (
    analyses,
    cliffs,
    formats,
    functions,
    library,
    memory,
    peers,
    profile,
    spill,
    stored,
    strings,
    threads,
    variations,
)
from harness.steps import SetupError, say

SETS = {
    "peers": peers.run,
    "analyses": analyses.run,
    "variations": variations.run,
    "cliffs": cliffs.run,
    "threads": threads.run,
    "memory": memory.run,
    "strings": strings.run,
    "spill": spill.run,
    "formats": formats.run,
    "profile": profile.run,
    "library": library.run,
    "stored": stored.run,
    "functions": functions.run,
}


def main() -> int:
    """The exit status is 1 if answers differ, or if Draupnir fails or exceeds a budget, and 2 if a run cannot start."""
    options = parse()
    try:
        TARGET.mkdir(exist_ok=True)
        options.out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="session-", dir=TARGET) as scratch:
            report = SETS[options.set](Session(options, Path(scratch)))
        publish(report, options)
    except (SetupError, OSError) as error:
        say(f"error: {error}")
        return 2
    except KeyboardInterrupt:
        return 130
    return 0 if report.passed else 1
