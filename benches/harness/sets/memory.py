"""Draupnir under a series of memory budgets."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness import uncached
from harness.measure import Measurement
from harness.options import budget_bytes
from harness.ratio import Ratio, time_ratio
from harness.report import cells
from harness.report.document import Report
from harness.report.markdown import table
from harness.session import Session
from harness.verdict import Verdict, compare_own
from harness.workloads import WORKLOADS, Workload

# A large result, a non-linear one, many relations, a large input and many strings.
USUAL = ("closure-road", "valueflow", "pointsto", "shortest", "crawl")
COUNTERS = {"read": "rchar", "written": "wchar", "disk read": "read_bytes", "disk written": "write_bytes"}
CAPTION = (
    "Sizes are in MiB, and the ratio is to the time with the default budget. *Read* and *written* count the bytes of "
    "system calls, inputs and outputs too. The *disk* columns count what missed or dirtied the page cache."
)


@dataclass(frozen=True)
class Row:
    workload: str
    data: str
    budget: str
    run: Measurement
    ratio: Ratio | None
    verdict: Verdict


def run_rows(session: Session, workload: Workload) -> Iterator[Row]:
    facts = session.facts(workload.data)

    def run_under(budget: str, *flags: str) -> Measurement:
        command = session.draupnir.command(workload.source, facts.folder, session.options.threads, *flags)
        return session.measure(f"{workload.name}, {budget}", command)

    free = run_under("default")
    yield Row(workload.name, facts.origin, "default", free, None, compare_own({"default": free}))
    for budget in session.options.memory:
        bound = run_under(budget, "--memory", budget)
        verdict = compare_own({"default": free, budget: bound})
        if verdict.passed and bound.peak_bytes > budget_bytes(budget):
            verdict = Verdict(False, "**over budget**")
        yield Row(workload.name, facts.origin, budget, bound, time_ratio(bound, free), verdict)
        if session.options.uncached:
            with uncached.cold(facts.folder):
                cold = run_under(f"{budget}, uncached", "--memory", budget)
            verdict = compare_own({"default": free, budget: cold})
            yield Row(workload.name, facts.origin, f"{budget}, uncached", cold, time_ratio(cold, free), verdict)
            session.facts(workload.data)


def disk_sentence() -> str:
    writes, reads = (cells.mebibytes(round(speed)) for speed in uncached.sequential_speeds())
    return f"In sequence, this disk writes {writes} MiB and reads {reads} MiB a second."


def run(session: Session) -> Report:
    workloads = session.workloads() if session.options.workloads else [WORKLOADS[name] for name in USUAL]
    rows = [row for workload in workloads for row in run_rows(session, workload)]
    lines = [
        [row.workload, row.data, row.budget, cells.time(row.run), cells.ratio(row.ratio)]
        + [cells.mebibytes(size) for size in (row.run.peak_bytes, *map(row.run.io.get, COUNTERS.values()))]
        + ["" if row.budget == "default" else row.verdict.text]
        for row in rows
    ]
    header = ["workload", "data", "budget", "seconds", "ratio", "peak", *COUNTERS, "answers"]
    return Report(
        sections=[CAPTION, table(header, lines, labels=2)] + ([disk_sentence()] if session.options.uncached else []),
        rows=rows,
        versions={session.draupnir.name: session.draupnir.version()},
        passed=all(row.verdict.passed for row in rows),
    )
