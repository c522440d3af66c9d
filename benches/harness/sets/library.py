"""The Python package, which is built and installed beside DuckDB."""

import json
from dataclasses import dataclass

from harness.engines.duckdb import PYTHON, DuckDB
from harness.layout import BENCHES, REPOSITORY
from harness.report.document import Report
from harness.report.markdown import table
from harness.session import Session
from harness.steps import call, say
from harness.workloads import WORKLOADS

PROBES = {
    "reach": ["reach"],
    "stream": ["closure-road"],
    "runs": ["closure-road"],
    "cancel": ["closure-road", "pointsto", "shortest", "components", "triangles", "crawl"],
}


@dataclass(frozen=True)
class Row:
    probe: str
    workload: str
    figures: dict[str, float]


def run_row(session: Session, probe: str, name: str) -> Row:
    say(f"{probe}, {name}")
    workload = WORKLOADS[name]
    facts = session.facts(workload.data).folder
    return Row(probe, name, json.loads(call(PYTHON, "-I", BENCHES / "embedded.py", probe, workload.source, facts)))


def run(session: Session) -> Report:
    versions = {DuckDB.name: DuckDB().version()}
    say("building the Python package")
    call(PYTHON, "-m", "pip", "install", "--force-reinstall", REPOSITORY)
    rows = [run_row(session, probe, name) for probe in session.choose(PROBES, PROBES) for name in PROBES[probe]]
    lines = [[row.probe, row.workload, name, f"{value:.3g}"] for row in rows for name, value in row.figures.items()]
    sections = [table(["probe", "workload", "figure", "value"], lines, labels=3)]
    return Report(sections=sections, rows=rows, versions=versions, passed=True)
