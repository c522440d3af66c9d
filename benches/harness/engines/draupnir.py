"""Draupnir itself."""

import shutil
from pathlib import Path

from harness.cargo import Workspace
from harness.engines.engine import Executable
from harness.layout import PROGRAMS, REPOSITORY, TARGET
from harness.measure import Command
from harness.steps import call, say


class Draupnir:
    name = "Draupnir"

    def __init__(self, prebuilt: Path | None, scratch: Path) -> None:
        if prebuilt is None:
            say("building Draupnir")
        built = prebuilt or Workspace(REPOSITORY, TARGET / "draupnir").binary("draupnir", "-p", "draupnir-cli").path
        # A copy, so that a build during a long session does not change what is measured.
        self.binary = Path(shutil.copy(built, scratch / "draupnir"))
        self.described = call(self.binary, "--version").strip().removeprefix("draupnir ")

    def version(self) -> str:
        return self.described

    def prepare(self, program: str) -> Executable:
        return Executable(lambda facts, threads: self.command(PROGRAMS / f"{program}.dl", facts, threads))

    def command(self, source: Path, facts: Path, threads: int, *flags: str) -> Command:
        return lambda out: [self.binary, "eval", source, "-F", facts, "-D", out, f"-j{threads}", *flags]
