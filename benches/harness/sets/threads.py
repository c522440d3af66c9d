"""Draupnir on one thread and on several, and the speed-up that its tasks would allow on many."""

import json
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
MANY_THREADS = 64


@dataclass(frozen=True)
class Row:
    workload: str
    data: str
    runs: dict[str, Measurement]
    speedup: Ratio | None
    parallelism: float | None
    """Work over span, with the tasks of `MANY_THREADS`."""
    verdict: Verdict


def run_row(session: Session, workload: Workload) -> Row:
    facts = session.facts(workload.data)
    runs = {
        f"-j{threads}": session.measure(
            f"{workload.name}, -j{threads}", session.draupnir.command(workload.source, facts.folder, threads)
        )
        for threads in (1, session.options.threads)
    }
    path = session.scratch / f"{workload.name}.json"
    command = session.draupnir.command(workload.source, facts.folder, MANY_THREADS, "--profile", str(path))
    many = session.measure(f"{workload.name}, -j{MANY_THREADS}", command)
    profile = json.loads(path.read_text()) if many.ok else None
    parallelism = profile["work"] / profile["span"] if profile else None
    verdict = compare_own({**runs, "many": many})
    return Row(workload.name, facts.origin, runs, time_ratio(*runs.values()), parallelism, verdict)


def run(session: Session) -> Report:
    if session.options.threads == 1:
        raise SetupError("the set `threads` needs --threads of 2 or more")
    rows = [run_row(session, workload) for workload in session.workloads()]
    counted = [row.speedup for row in rows if row.speedup and row.workload != SERIAL]
    mean = mean_ratio(counted)
    lines = [
        [row.workload, row.data, *map(cells.cost, row.runs.values()), cells.ratio(row.speedup)]
        + [f"{row.parallelism:.1f}" if row.parallelism else "", row.verdict.text]
        for row in rows
    ]
    lines.append(["geometric mean", f"{len(counted)} of {len(rows)} rows", "", "", cells.ratio(mean), "", ""])
    return Report(
        sections=[
            f"Seconds / peak MiB. The mean leaves out `{SERIAL}`, which has no work to share. Work over span is "
            f"computed from a profile with {MANY_THREADS} workers, and is not timed.",
            table(["workload", "data", *rows[0].runs, "speed-up", "work over span", "answers"], lines, labels=2),
        ],
        rows=rows,
        versions={session.draupnir.name: session.draupnir.version()},
        passed=all(row.verdict.passed for row in rows),
        summary={"geometric_mean": mean},
    )
