"""Every variation, with the original whose answer it must give."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.data import DataSet
from harness.layout import PROGRAMS
from harness.variations import many_rules
from harness.variations.relabel import Label, hashed, named
from harness.variations.shuffle import shuffle_bodies
from harness.workloads import WORKLOADS, Workload


@dataclass(frozen=True)
class Variation:
    name: str
    original: Workload
    text: str
    label: Label | None = None
    """Replaces the ids of the original's edges."""


EVENTS = DataSet("events", "events")
RING = Workload("closure-ring", "closure", DataSet("ring", "ring"))
# These originals do by hand what the engine should find in the variation.
BAND = Workload("band-by-hand", "variations/band_by_hand", EVENTS)
WILDCARDS = Workload("wildcards-by-hand", "variations/wildcards_by_hand", EVENTS)
TWO_HOPS = Workload("two-hops-by-hand", "variations/two_hops_by_hand", WORKLOADS["triangles"].data)


def program(name: str) -> str:
    return (PROGRAMS / "variations" / f"{name}.dl").read_text()


def shuffles(count: int) -> Iterator[Variation]:
    for original in (WORKLOADS[name] for name in ("pointsto", "ontology", "alias")):
        for seed in range(1, count + 1):
            text = shuffle_bodies(original.source.read_text(), seed)
            yield Variation(f"{original.name}-shuffled-{seed}", original, text)


def closures() -> Iterator[Variation]:
    """The originals are left-linear."""
    mesh = WORKLOADS["closure-mesh"]
    left = mesh.source.read_text()
    for original in (mesh, WORKLOADS["closure-road"], WORKLOADS["closure-p2p"]):
        yield Variation(f"{original.name}-right", original, program("closure_right"))
        yield Variation(f"{original.name}-hashes", original, left, hashed)
    yield Variation("closure-mesh-strings", mesh, left.replace("number", "symbol"), named)
    for name in ("doubling", "middle", "arithmetic", "probed"):
        yield Variation(f"closure-mesh-{name}", mesh, program(f"closure_{name}"))
    yield Variation("closure-mesh-rules", mesh, many_rules.closure_by_parts())
    for name in ("doubling", "hops"):
        yield Variation(f"closure-ring-{name}", RING, program(f"closure_{name}"))


def features() -> Iterator[Variation]:
    """The features of the dialect, where they can stand in for plain rules."""
    for name in ("shortest_subsumption", "shortest_general", "components_eqrel", "reach_choice", "reach_records"):
        yield Variation(name.replace("_", "-"), WORKLOADS[name.split("_")[0]], program(name))


def catalogue(shuffle_count: int) -> list[Variation]:
    chain = WORKLOADS["chain"]
    return [
        *shuffles(shuffle_count),
        *closures(),
        *features(),
        Variation("band", BAND, program("band")),
        Variation("wildcards", WILDCARDS, program("wildcards")),
        Variation("two-hops-body", TWO_HOPS, program("two_hops_body")),
        Variation("two-hops-head", TWO_HOPS, program("two_hops_head")),
        Variation("rounds-unary", chain, program("rounds_unary")),
        Variation("rounds-min", chain, program("rounds_min")),
        Variation("rounds-rules", chain, many_rules.reach_by_states()),
    ]
