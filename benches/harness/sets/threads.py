"""Draupnir on one thread and on several."""

from dataclasses import dataclass

from harness.measure import Measurement
from harness.ratio import Ratio, mean_ratio, time_ratio
from harness.report import cells
from harness.report.document import Report
from harness.report.markdown import table
from harness.session import Session
from harness.steps import SetupError
from harness.verdict import Verdict, compare_own
from harness.workloads import Workload

# Each round of this workload derives one tuple, so there is nothing to share among threads.
SERIAL = "chain"


@dataclass(frozen=True)
class Row:
    workload: str
    data: str
    runs: dict[str, Measurement]
    speedup: Ratio | None
    verdict: Verdict


def run_row(session: Session, workload: Workload) -> Row:
    facts = session.facts(workload.data)
    runs = {
        f"-j{threads}": session.measure(
            f"{workload.name}, -j{threads}", session.draupnir.command(workload.source, facts.folder, threads)
        )
        for threads in (1, session.options.threads)
    }
    return Row(workload.name, facts.origin, runs, time_ratio(*runs.values()), compare_own(runs))


def run(session: Session) -> Report:
    if session.options.threads == 1:
        raise SetupError("the set `threads` needs --threads of 2 or more")
    rows = [run_row(session, workload) for workload in session.workloads()]
    counted = [row.speedup for row in rows if row.speedup and row.workload != SERIAL]
    mean = mean_ratio(counted)
    lines = [
        [row.workload, row.data, *map(cells.cost, row.runs.values()), cells.ratio(row.speedup), row.verdict.text]
        for row in rows
    ]
    lines.append(["geometric mean", f"{len(counted)} of {len(rows)} rows", "", "", cells.ratio(mean), ""])
    return Report(
        sections=[
            f"Seconds / peak MiB. The mean leaves out `{SERIAL}`, which has no work to share.",
            table(["workload", "data", *rows[0].runs, "speed-up", "answers"], lines, labels=2),
        ],
        rows=rows,
        versions={session.draupnir.name: session.draupnir.version()},
        passed=all(row.verdict.passed for row in rows),
        summary={"geometric_mean": mean},
    )
