"""Every cliff. Its program has the friendly form too, under the macro `FRIENDLY`."""

from dataclasses import dataclass
from pathlib import Path

from harness.cliffs import facts
from harness.layout import PROGRAMS


@dataclass(frozen=True)
class Cliff:
    name: str
    generator: facts.Generator
    size: int
    """The smaller of its two sizes."""
    is_equivalent: bool = True
    """Whether both forms print the same sizes."""
    program: str = ""
    """The stem of its file, unless that is its name."""

    @property
    def source(self) -> Path:
        return PROGRAMS / "cliffs" / f"{(self.program or self.name).replace('-', '_')}.dl"


CLIFFS = [
    Cliff("rank", facts.points, 100_000),
    Cliff("running-max", facts.points, 100_000, is_equivalent=False),
    Cliff("window-sum", facts.points, 100_000),
    Cliff("window-min", facts.points, 100_000),
    Cliff("band", facts.points, 100_000),
    Cliff("overlap", facts.points, 100_000),
    Cliff("coverage", facts.points, 100_000),
    Cliff("containment", facts.blocks, 30_000),
    Cliff("growing-intervals", facts.blocks, 10_000),
    Cliff("hashes-compared", facts.network, 4_000_000, is_equivalent=False),
    Cliff("hashes-computed", facts.network, 4_000_000, is_equivalent=False),
    Cliff("least-symbol", facts.offers, 100_000),
    Cliff("choice-of-class", facts.points, 100_000),
    Cliff("matching-numbers", facts.sides, 2_400_000, is_equivalent=False),
    Cliff("matching-symbols", facts.sides, 2_400_000, is_equivalent=False),
    Cliff("two-columns", facts.mesh, 4_000_000),
    Cliff("hops", facts.mesh, 4_000_000),
    Cliff("field-search", facts.chain, 10_000),
    Cliff("records", facts.web, 300_000),
    Cliff("choice", facts.web, 300_000),
    Cliff("subsumption", facts.web, 300_000),
    Cliff("equivalence", facts.web, 300_000),
    Cliff("choice-rounds", facts.chain, 10_000, program="choice"),
    Cliff("subsumption-rounds", facts.chain, 10_000, program="subsumption"),
    Cliff("equivalence-rounds", facts.chain, 10_000, program="growing-class"),
]
