"""Draupnir as a library, in a host that gives it Rust closures."""

import shutil
from pathlib import Path

from harness.cargo import Workspace
from harness.layout import REPOSITORY, TARGET
from harness.measure import Command
from harness.steps import SetupError, say

NAME = "closures"
# With the command among them the engine has the same features as in its build, and is not compiled again.
PACKAGES = ("-p", "draupnir-cli", "-p", "draupnir-kernels")


class Closures:
    def __init__(self, prebuilt_draupnir: Path | None, scratch: Path) -> None:
        if prebuilt_draupnir is None:
            say("building the host of the closures")
            built = Workspace(REPOSITORY, TARGET / "draupnir").binary(NAME, *PACKAGES).path
        elif not (built := prebuilt_draupnir.with_name(NAME)).exists():
            raise SetupError(f"{built} does not exist; `cargo build --release {' '.join(PACKAGES)}` builds it")
        self.binary = Path(shutil.copy(built, scratch / NAME))

    def command(self, source: Path, facts: Path, threads: int) -> Command:
        return lambda out: [self.binary, source, facts, out, str(threads)]
