"""The peers that take part in a run."""

import shutil

from harness.engines.duckdb import DuckDB
from harness.engines.engine import Engine
from harness.engines.libraries import LIBRARIES
from harness.engines.souffle import Souffle
from harness.options import ENGINES, Options
from harness.steps import say


def chosen_peers(options: Options) -> list[Engine]:
    wanted = options.engines or ENGINES
    libraries = [library for library in LIBRARIES if library.folder in wanted]
    if options.recompile:
        for library in libraries:
            library.forget()
    peers: list[Engine] = [*libraries]
    if "duckdb" in wanted:
        peers.append(DuckDB())
    if options.engines is None and not shutil.which("souffle"):
        say("Soufflé is left out: there is no `souffle` on the PATH")
    elif "souffle" in wanted:
        peers.append(Souffle(options.threads, options.recompile))
    return peers
