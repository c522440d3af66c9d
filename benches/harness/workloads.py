"""The workloads: a program and the data that it runs on."""

from dataclasses import dataclass
from pathlib import Path

from harness.data import DataSet
from harness.layout import PROGRAMS


@dataclass(frozen=True)
class Workload:
    name: str
    program: str
    data: DataSet

    @property
    def source(self) -> Path:
        return PROGRAMS / f"{self.program}.dl"


SOCIAL = DataSet("social", "social")

STANDARD = (
    Workload("closure-mesh", "closure", DataSet("fe_sphere", "mesh")),
    Workload("closure-road", "closure", DataSet("SF.cedge", "road")),
    Workload("closure-p2p", "closure", DataSet("p2p-Gnutella04", "p2p")),
    Workload("generation-mesh", "generation", DataSet("cti", "lattice")),
    Workload("generation-vote", "generation", DataSet("wiki-Vote", "vote")),
    Workload("alias", "alias", DataSet("cspa-x264", "alias")),
    Workload("valueflow", "valueflow", DataSet("valueflow-nab", "valueflow")),
    Workload("ontology", "ontology", DataSet("galen-el", "ontology")),
    Workload("pointsto", "pointsto", DataSet("doop", "java")),
    Workload("reach", "reach", SOCIAL),
    Workload("shortest", "shortest", SOCIAL),
    Workload("components", "components", SOCIAL),
    Workload("triangles", "triangles", DataSet("skewed", "skewed")),
    Workload("crawl", "crawl", DataSet("web", "web")),
    Workload("wheel", "triangles", DataSet("wheel", "wheel")),
    Workload("chain", "reach", DataSet("chain", "chain")),
)

# Results of hundreds of millions of tuples, which run only when they are named.
HUGE = (
    Workload("closure-usa", "closure", DataSet("usroads", "road", scale=10)),
    Workload("generation-body", "generation", DataSet("fe_body", "lattice", scale=9)),
)

WORKLOADS = {workload.name: workload for workload in STANDARD + HUGE}
