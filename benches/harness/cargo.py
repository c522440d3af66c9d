"""Release builds, each in a target folder of the benchmark's own."""

import json
import time
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness.layout import TARGET, TOOLS
from harness.steps import SetupError, call


@dataclass(frozen=True)
class Binary:
    path: Path
    seconds: float | None
    """How long it took to compile, or None if it was up to date."""


@dataclass(frozen=True)
class Workspace:
    source: Path
    target: Path

    def run(self, subcommand: str, *arguments: str) -> str:
        places = ("--manifest-path", self.source / "Cargo.toml", "--target-dir", self.target)
        return call("cargo", subcommand, "--release", "--locked", *places, *arguments)

    def binary(self, name: str, *arguments: str) -> Binary:
        start = time.perf_counter()
        messages = self.run("build", "--message-format=json-render-diagnostics", "--bin", name, *arguments)
        seconds = time.perf_counter() - start
        for message in map(json.loads, messages.splitlines()):
            if message.get("executable") and message["target"]["name"] == name:
                return Binary(Path(message["executable"]), None if message["fresh"] else seconds)
        raise SetupError(f"cargo built no binary named {name}")

    def locked_version(self, crate: str) -> str:
        packages = tomllib.loads((self.source / "Cargo.lock").read_text())["package"]
        return next(str(package["version"]) for package in packages if package["name"] == crate)


@cache
def tool(name: str) -> Path:
    """One of the programs in `tools/`."""
    return Workspace(TOOLS, TARGET / "tools").binary(name).path
