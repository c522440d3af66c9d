"""What the harness asks of an engine."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from harness.measure import Command


@dataclass(frozen=True)
class Executable:
    command: Callable[[Path, int], Command]
    """Takes the folder of facts and the number of threads."""
    compile_seconds: float | None = None
    """None if the engine has no step of compiling, or if its time was not recorded."""


class Engine(Protocol):
    @property
    def name(self) -> str: ...

    def version(self) -> str: ...

    def prepare(self, program: str) -> Executable | None:
        """Compiles the program if need be. None if the engine has no version of it."""


def recorded_seconds(binary: Path, measured: float | None) -> float | None:
    """Keeps a compile time beside its binary, and recalls it when there was nothing to compile."""
    record = binary.with_suffix(".seconds")
    if measured is not None:
        record.write_text(str(measured))
    return float(record.read_text()) if record.exists() else None
