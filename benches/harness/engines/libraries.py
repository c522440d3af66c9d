"""The peers that are Rust libraries, for which each program is a binary of a package in `peers/`."""

import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness.cargo import Workspace
from harness.engines.engine import Executable, recorded_seconds
from harness.layout import PEERS, TARGET
from harness.steps import say

WORKSPACE = Workspace(PEERS, TARGET / "peers")


@cache
def outdate(source: Path) -> None:
    """Makes cargo compile a program again. Once is enough for both of Ascent's back ends.

    `cargo clean` will not do: it removes binaries by name, so it would take those of the other peers too.
    """
    source.touch()


@dataclass(frozen=True)
class Library:
    name: str
    folder: str
    crate: str
    feature: str = ""
    recompile: bool = False

    def version(self) -> str:
        return WORKSPACE.locked_version(self.crate)

    def prepare(self, program: str) -> Executable | None:
        source = PEERS / self.folder / "src/bin" / f"{program}.rs"
        if not source.exists():
            return None
        if self.recompile:
            outdate(source)
        say(f"building {program} for {self.name}")
        package = ("-p", f"peer-{self.folder}", "--features", self.feature)
        # The dependencies first, so that the time that is recorded is the program's alone.
        WORKSPACE.run("build", "--lib", *package)
        built = WORKSPACE.binary(program, *package)
        # Every peer has a binary of this name, and cargo gives them all one path.
        binary = TARGET / "bin" / f"{self.folder}-{self.feature or 'default'}-{program}"
        binary.parent.mkdir(exist_ok=True)
        shutil.copy(built.path, binary)
        return Executable(
            # Ascent takes its threads from rayon's global pool.
            lambda facts, threads: (
                lambda out: ["env", f"RAYON_NUM_THREADS={threads}", binary, facts, out, f"{threads}"]
            ),
            recorded_seconds(binary, built.seconds),
        )


LIBRARIES = (
    Library("Ascent serial", "ascent", "ascent"),
    Library("Ascent parallel", "ascent", "ascent", "parallel"),
    Library("FlowLog", "flowlog", "flowlog-build"),
    Library("crepe", "crepe", "crepe"),
)
