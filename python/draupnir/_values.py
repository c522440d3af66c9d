"""What the engine hands to Python besides numbers, strings and tuples."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, order=True, slots=True)
class Branch:
    """A value of an algebraic type: `$Circle(2)` is `Branch("Circle", (2,))`."""

    name: str
    fields: tuple[Any, ...] = ()


@dataclass(frozen=True, kw_only=True, slots=True)
class Progress:
    """Where a run is. The counts lag a little."""

    phase: str
    """One of "starting", "loading", "evaluating", "writing" and "ended"."""
    elapsed: float
    """In seconds."""
    relation: str | None
    """The one that it loads, or that the busiest rule adds to."""
    stratum: int
    strata: int
    round: int
    tuples: int
    """Those that it has loaded or found."""
    memory: int
    """The bytes of data and buffers in memory."""
    spilled: int
    """The bytes that it has written to scratch files."""
    read_back: int
    """The bytes that it has read from them."""
