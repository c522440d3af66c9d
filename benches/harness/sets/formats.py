"""Draupnir on the same facts in each format."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.engines.duckdb import DuckDB
from harness.measure import Measurement
from harness.options import budget_bytes
from harness.ratio import Ratio, time_ratio
from harness.report import cells
from harness.report.document import Report
from harness.report.markdown import table
from harness.session import Session
from harness.verdict import Verdict, compare_own
from harness.workloads import WORKLOADS, Workload

ENDINGS = ("parquet", "feather", "csv", "csv.gz", "csv.zst", "jsonl")


@dataclass(frozen=True)
class Row:
    workload: str
    format: str
    budget: str
    run: Measurement
    ratio: Ratio | None
    verdict: Verdict


def run_rows(session: Session, workload: Workload) -> Iterator[Row]:
    facts, budgets = session.facts(workload.data).folder, ["default", *session.options.memory]

    def run_on(ending: str, folder: Path, budget: str) -> Measurement:
        flags = [] if budget == "default" else ["--memory", budget]
        command = session.draupnir.command(workload.source, folder, session.options.threads, *flags)
        return session.measure(f"{workload.name}, {ending}, {budget}", command)

    for ending in ENDINGS:
        with tempfile.TemporaryDirectory(dir=session.scratch) as folder:
            DuckDB().convert(facts, Path(folder), ending)
            for budget in budgets:
                text, other = run_on("facts", facts, budget), run_on(ending, Path(folder), budget)
                verdict = compare_own({"facts": text, ending: other})
                if verdict.passed and budget != "default" and other.peak_bytes > budget_bytes(budget):
                    verdict = Verdict(False, "**over budget**")
                yield Row(workload.name, ending, budget, other, time_ratio(other, text), verdict)


def run(session: Session) -> Report:
    workloads = session.workloads() if session.options.workloads else [WORKLOADS["reach"]]
    rows = [row for workload in workloads for row in run_rows(session, workload)]
    lines = [
        [it.workload, it.format, it.budget, cells.cost(it.run), cells.ratio(it.ratio), it.verdict.text] for it in rows
    ]
    return Report(
        sections=[
            "Seconds / peak MiB. The ratio is to the time from `.facts` files, measured just before.",
            table(["workload", "format", "budget", "cost", "ratio", "answers"], lines, labels=3),
        ],
        rows=rows,
        versions={session.draupnir.name: session.draupnir.version()},
        passed=all(row.verdict.passed for row in rows),
    )
