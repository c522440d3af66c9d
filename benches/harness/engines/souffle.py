"""Soufflé, compiling Draupnir's own programs to C++."""

import hashlib
import re
import time

from harness.engines.engine import Executable, recorded_seconds
from harness.layout import PROGRAMS, TARGET
from harness.steps import call, say

# These have an aggregate in a recursion, which Soufflé refuses.
UNSUPPORTED = ("components", "shortest")


class Souffle:
    name = "Soufflé"

    def __init__(self, threads: int, recompile: bool) -> None:
        self.threads = threads
        self.recompile = recompile
        self.banner = call("souffle", "--version")

    def version(self) -> str:
        found = re.search(r"Version: *(\S+)", self.banner)
        return found[1] if found else "unknown"

    def prepare(self, program: str) -> Executable | None:
        if program in UNSUPPORTED:
            return None
        source = PROGRAMS / f"{program}.dl"
        # The threads are part of the key, since Soufflé emits no parallel loops for one thread.
        key = hashlib.sha256(f"{self.banner} {self.threads} {source.read_text()}".encode()).hexdigest()[:8]
        binary = TARGET / "bin" / f"souffle_{program}_{key}"
        seconds = None
        if self.recompile or not binary.exists():
            say(f"building {program} for {self.name}")
            binary.parent.mkdir(exist_ok=True)
            start = time.perf_counter()
            call("souffle", f"-j{self.threads}", "-o", binary, source)
            seconds = time.perf_counter() - start
        return Executable(
            lambda facts, threads: lambda out: [binary, "-F", facts, "-D", out, f"-j{threads}"],
            recorded_seconds(binary, seconds),
        )
