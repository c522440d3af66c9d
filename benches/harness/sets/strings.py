"""Draupnir on jobs whose strings outweigh their rows: with the default budget, and with a tenth of that run's peak."""

import json
from dataclasses import dataclass

from harness.cliffs.facts import Generator, write
from harness.engines.duckdb import DuckDB
from harness.layout import PROGRAMS
from harness.measure import Measurement
from harness.ratio import time_ratio
from harness.report import cells
from harness.report.document import Report
from harness.report.markdown import table
from harness.session import Session
from harness.strings import facts
from harness.verdict import Verdict, compare_own

LEAST_MEBIBYTES = 32
CAPTION = (
    f"Seconds / peak MiB. The small budget is a tenth of the peak under the default one, and {LEAST_MEBIBYTES} MiB at "
    "least. *Spilled* and *read back* are the MiB that its run moves to and from the scratch files."
)
HEADER = ["job", "default budget", "DuckDB", "small budget", "its cost", "ratio", "spilled", "read back", "answers"]


@dataclass(frozen=True)
class Job:
    generator: Generator
    size: int
    flags: tuple[str, ...] = ()
    has_query: bool = False
    """Whether DuckDB has a version of it."""


JOBS = {
    "paths": Job(facts.transfers, 200_000, has_query=True),
    "records": Job(facts.edges, 8_000_000),
    "split": Job(facts.lines, 2_000_000),
    "items": Job(facts.lines, 2_000_000),
    "compare": Job(facts.lines, 2_000_000),
    "sorted": Job(facts.lines, 2_000_000, ("--sorted",)),
    "choice": Job(facts.lines, 2_000_000),
}


@dataclass(frozen=True)
class Row:
    name: str
    free: Measurement
    duckdb: Measurement | None
    mebibytes: int
    bound: Measurement
    spilled: int
    read_back: int
    verdict: Verdict

    def cells(self) -> list[str]:
        return [
            self.name,
            cells.cost(self.free),
            cells.cost(self.duckdb) if self.duckdb else "",
            f"{self.mebibytes}M",
            cells.cost(self.bound),
            cells.ratio(time_ratio(self.bound, self.free)),
            *map(cells.mebibytes, (self.spilled, self.read_back)),
            self.verdict.text,
        ]


def run_row(session: Session, name: str, job: Job) -> Row:
    threads = session.options.threads
    folder = write(job.generator, max(100, round(job.size * session.options.scale)), session.scratch)

    def run_under(label: str, *flags: str) -> Measurement:
        command = session.draupnir.command(PROGRAMS / "strings" / f"{name}.dl", folder, threads, *job.flags, *flags)
        return session.measure(f"{name}, {label}", command)

    runs = {"default": run_under("default")}
    mebibytes = max(LEAST_MEBIBYTES, runs["default"].peak_bytes // 10 >> 20)
    profile = session.scratch / f"{name}.json"
    runs["bound"] = run_under(f"{mebibytes}M", "--memory", f"{mebibytes}M", "--profile", str(profile))
    if job.has_query and (query := DuckDB().prepare(name)):
        runs["DuckDB"] = session.measure(f"{name}, DuckDB", query.command(folder, threads))
    verdict = compare_own(runs)
    if verdict.passed and runs["bound"].peak_bytes > mebibytes << 20:
        verdict = Verdict(False, "**over budget**")
    moved = json.loads(profile.read_text()) if profile.exists() else {"spilled": 0, "read_back": 0}
    return Row(
        name,
        runs["default"],
        runs.get("DuckDB"),
        mebibytes,
        runs["bound"],
        moved["spilled"],
        moved["read_back"],
        verdict,
    )


def run(session: Session) -> Report:
    rows = [run_row(session, name, JOBS[name]) for name in session.choose(JOBS, JOBS)]
    return Report(
        sections=[CAPTION, table(HEADER, (row.cells() for row in rows))],
        rows=rows,
        versions={session.draupnir.name: session.draupnir.version()},
        passed=all(row.verdict.passed for row in rows),
    )
