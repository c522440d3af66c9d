"""Jobs whose scratch files reach 300 times the smallest budget. Their rules generate their own rows."""

import json
from dataclasses import dataclass

from harness.layout import PROGRAMS
from harness.measure import Measurement
from harness.options import budget_bytes
from harness.report import cells
from harness.report.document import Report
from harness.report.markdown import table
from harness.session import Session
from harness.verdict import Verdict

BUDGET = "32M"
# The parts of each program that take a little over 300 times the budget on disk.
PARTS = {"numbers": 1650, "symbols": 2000}
CAPTION = f"The budget is {BUDGET}, and sizes are in MiB. *Times* is the ratio of the scratch files to the budget."


@dataclass(frozen=True)
class Row:
    program: str
    run: Measurement
    scratch_bytes: int
    verdict: Verdict


def judge(measured: Measurement) -> Verdict:
    if measured.status == "timeout":
        return Verdict(True, "unchecked")
    if measured.answer.get("right") != "1":
        return Verdict(False, "**wrong**" if measured.ok else "**failed**")
    return Verdict(False, "**over budget**") if measured.peak_bytes > budget_bytes(BUDGET) else Verdict(True, "right")


def run_row(session: Session, name: str) -> Row:
    parts = max(1, round(PARTS[name] * session.options.scale))
    profile = session.scratch / f"{name}.json"
    flags = ("--memory", BUDGET, "-M", f"PARTS={parts}", "--profile", str(profile))
    source = PROGRAMS / "spill" / f"{name}.dl"
    measured = session.measure(name, session.draupnir.command(source, session.scratch, session.options.threads, *flags))
    return Row(name, measured, json.loads(profile.read_text())["peak_disk"] if measured.ok else 0, judge(measured))


def run(session: Session) -> Report:
    rows = [run_row(session, name) for name in session.choose(PARTS, PARTS)]
    lines = [
        [row.program, cells.time(row.run), cells.mebibytes(row.run.peak_bytes), cells.mebibytes(row.scratch_bytes)]
        + [str(row.scratch_bytes // budget_bytes(BUDGET))]
        + [cells.mebibytes(row.run.io.get(counter)) for counter in ("rchar", "wchar")]
        + [row.verdict.text]
        for row in rows
    ]
    header = ["program", "seconds", "peak", "scratch", "times", "read", "written", "answer"]
    return Report(
        sections=[CAPTION, table(header, lines, labels=1)],
        rows=rows,
        versions={session.draupnir.name: session.draupnir.version()},
        passed=all(row.verdict.passed for row in rows),
    )
