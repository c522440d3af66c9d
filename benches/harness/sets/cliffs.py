"""Draupnir on programs that invite needless work, each beside a friendly form and at two sizes."""

from dataclasses import dataclass

from harness.cliffs import facts
from harness.cliffs.catalogue import CLIFFS, Cliff
from harness.measure import Measurement
from harness.ratio import time_ratio
from harness.report import cells
from harness.report.document import Report
from harness.report.markdown import table
from harness.session import Session
from harness.verdict import Verdict, compare_own

GROWTH = 10
CAPTION = (
    f"Seconds / peak MiB, at one size and at {GROWTH} times that size. A ratio is the cliff's time over that of its "
    "friendly form, and the growth is the cliff's time at the larger size over that at the smaller."
)
HEADER = ["cliff", "size", "cost", "friendly", "ratio", "larger", "friendly", "ratio", "growth", "answers"]


@dataclass(frozen=True)
class Pair:
    size: int
    cliff: Measurement
    friendly: Measurement
    verdict: Verdict

    def cells(self) -> list[str]:
        return [cells.cost(self.cliff), cells.cost(self.friendly), cells.ratio(time_ratio(self.cliff, self.friendly))]


@dataclass(frozen=True)
class Row:
    name: str
    small: Pair
    large: Pair

    def verdict(self) -> Verdict:
        return self.small.verdict if self.large.verdict.passed else self.large.verdict

    def cells(self) -> list[str]:
        growth = cells.ratio(time_ratio(self.large.cliff, self.small.cliff))
        costs = self.small.cells() + self.large.cells()
        return [self.name, f"{self.small.size:,}", *costs, growth, self.verdict().text]


def run_pair(session: Session, cliff: Cliff, factor: int) -> Pair:
    size = max(100, round(factor * cliff.size * session.options.scale))
    folder = facts.write(cliff.generator, size, session.scratch)

    def run_form(form: str) -> Measurement:
        macros = f"SIZE={size} {form.upper()}"
        command = session.draupnir.command(cliff.source, folder, session.options.threads, "-M", macros)
        return session.measure(f"{cliff.name} {size} {form}", command)

    runs = {form: run_form(form) for form in ("friendly", "cliff")}
    verdict = compare_own(runs)
    if not cliff.is_equivalent and all(run.ok for run in runs.values()):
        verdict = Verdict(True, "unchecked")
    return Pair(size, runs["cliff"], runs["friendly"], verdict)


def run(session: Session) -> Report:
    offered = {cliff.name: cliff for cliff in CLIFFS}
    chosen = [offered[name] for name in session.choose(offered, offered)]
    rows = [Row(cliff.name, run_pair(session, cliff, 1), run_pair(session, cliff, GROWTH)) for cliff in chosen]
    return Report(
        sections=[CAPTION, table(HEADER, (row.cells() for row in rows))],
        rows=rows,
        versions={session.draupnir.name: session.draupnir.version()},
        passed=all(row.verdict().passed for row in rows),
    )
