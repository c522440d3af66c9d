"""The peers that take part in a run."""

import shutil
from dataclasses import replace

from harness.engines.duckdb import DuckDB
from harness.engines.engine import Engine
from harness.engines.libraries import LIBRARIES
from harness.engines.souffle import Souffle
from harness.options import ENGINES, Options
from harness.steps import say

# Workloads that an engine has the program for, but cannot answer. FlowLog 0.7 counts the rounds of a recursion in 16
# bits, and on a longer chain it stops after 65,536 nodes with no error.
BEYOND = {("FlowLog", "chain")}


def chosen_peers(options: Options) -> list[Engine]:
    wanted = options.engines or ENGINES
    peers: list[Engine] = [replace(each, recompile=options.recompile) for each in LIBRARIES if each.folder in wanted]
    if "duckdb" in wanted:
        peers.append(DuckDB())
    if options.engines is None and not shutil.which("souffle"):
        say("Soufflé is left out: there is no `souffle` on the PATH")
    elif "souffle" in wanted:
        peers.append(Souffle(options.threads, options.recompile))
    return peers
