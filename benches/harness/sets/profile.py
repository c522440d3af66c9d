"""Draupnir with a profile and without."""

from dataclasses import dataclass

from harness.measure import Measurement
from harness.ratio import Ratio, mean_ratio, time_ratio
from harness.report import cells
from harness.report.document import Report
from harness.report.markdown import table
from harness.session import Session
from harness.verdict import Verdict, compare_own
from harness.workloads import Workload


@dataclass(frozen=True)
class Row:
    workload: str
    runs: dict[str, Measurement]
    ratio: Ratio | None
    verdict: Verdict


def run_row(session: Session, workload: Workload) -> Row:
    facts, threads = session.facts(workload.data).folder, session.options.threads
    runs = {
        name: session.measure(
            f"{workload.name}, {name}", session.draupnir.command(workload.source, facts, threads, *flags)
        )
        for name, flags in {"profiled": ["--profile", str(session.scratch / "run.html")], "plain": []}.items()
    }
    return Row(workload.name, runs, time_ratio(*runs.values()), compare_own(runs))


def run(session: Session) -> Report:
    rows = [run_row(session, workload) for workload in session.workloads()]
    mean = mean_ratio([row.ratio for row in rows if row.ratio])
    lines = [
        [row.workload, *map(cells.cost, row.runs.values()), cells.ratio(row.ratio), row.verdict.text] for row in rows
    ]
    lines.append(["geometric mean", "", "", cells.ratio(mean), ""])
    return Report(
        sections=["Seconds / peak MiB.", table(["workload", *rows[0].runs, "ratio", "answers"], lines, labels=1)],
        rows=rows,
        versions={session.draupnir.name: session.draupnir.version()},
        passed=all(row.verdict.passed for row in rows),
        summary={"geometric_mean": mean},
    )
