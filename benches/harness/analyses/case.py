"""What the set `analyses` asks of an analysis."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.layout import TARGET
from harness.measure import Command, Measurement


@dataclass(frozen=True)
class Case:
    """One input of an analysis."""

    analysis: str
    source: Path
    ours: Callable[[int], Command]
    """Takes the number of threads."""
    theirs: Callable[[int], Measurement]
    """Runs compiled Soufflé on a number of threads."""
    has_one_answer: bool
    """Whether two engines must agree. They need not where the rules leave choices to the engine."""


def cached(stem: str, *keys: bytes) -> Path:
    """The place of something that takes long to make, and that depends only on the keys."""
    folder = TARGET / "analyses"
    folder.mkdir(exist_ok=True)
    return folder / f"{stem}-{hashlib.sha256(b''.join(keys)).hexdigest()[:8]}"
