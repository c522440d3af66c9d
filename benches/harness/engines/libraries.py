"""The peers that are Rust libraries, for which each program is a binary of a package in `peers/`."""

import shutil
from dataclasses import dataclass

from harness.cargo import Workspace
from harness.engines.engine import Executable, recorded_seconds
from harness.layout import PEERS, TARGET
from harness.steps import say

WORKSPACE = Workspace(PEERS, TARGET / "peers")


@dataclass
class Library:
    name: str
    folder: str
    crate: str
    feature: str = ""

    def version(self) -> str:
        return WORKSPACE.locked_version(self.crate)

    def forget(self) -> None:
        """Removes the compiled programs, and keeps what they depend on."""
        WORKSPACE.run("clean", "-p", f"peer-{self.folder}")

    def prepare(self, program: str) -> Executable | None:
        if not (PEERS / self.folder / "src/bin" / f"{program}.rs").exists():
            return None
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
