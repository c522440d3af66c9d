"""Where the benchmark's sources are, and where it puts what it makes."""

from pathlib import Path

BENCHES = Path(__file__).resolve().parents[1]
REPOSITORY = BENCHES.parent
PROGRAMS = BENCHES / "programs"
PEERS = BENCHES / "peers"
TOOLS = BENCHES / "tools"
TARGET = BENCHES / "target"
