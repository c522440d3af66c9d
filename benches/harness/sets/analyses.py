"""Real program analyses, unchanged, beside compiled Soufflé with the programs' own `.plan` hints."""

from dataclasses import dataclass
from itertools import groupby

from harness.analyses import ddisasm, gigahorse
from harness.analyses.case import Case
from harness.measure import Command, Measurement
from harness.options import budget_bytes
from harness.ratio import Ratio, mean_ratio, time_ratio
from harness.report import cells
from harness.report.document import Report
from harness.report.markdown import table
from harness.session import Session
from harness.steps import SetupError, say

BUDGET = "64M"


@dataclass(frozen=True)
class Pair:
    ours: Measurement
    theirs: Measurement
    speedup: Ratio | None


@dataclass(frozen=True)
class Row:
    analysis: str
    name: str
    size: int
    pairs: dict[str, Pair]
    """By the flag of their threads."""
    bounded: Measurement
    """Draupnir on the most threads, within the budget."""
    faults: list[str]


def faults(case: Case, pairs: list[Pair], bounded: Measurement) -> list[str]:
    own = [*(pair.ours for pair in pairs), bounded]
    answers = [run.answer for run in own if run.ok]
    found = ["failed"] if any(run.status == "failed" for run in own) else []
    if any(answer != answers[0] for answer in answers):
        found.append("differs from itself")
    if bounded.peak_bytes > budget_bytes(BUDGET):
        found.append("over budget")
    # ddisasm writes every relation, and not only the outputs.
    if case.has_one_answer and answers and pairs[0].theirs.ok:
        found += [f"{name} differs" for name, rows in answers[0].items() if pairs[0].theirs.answer.get(name) != rows]
    return found


def within_budget(command: Command) -> Command:
    return lambda out: ["env", f"DRAUPNIR_MEMORY={BUDGET}", *command(out)]


def run_row(session: Session, case: Case) -> Row:
    name = case.source.stem[:16]
    pairs = {}
    for threads in sorted({1, session.options.threads}):
        ours = session.measure(f"{name}, -j{threads}", case.ours(threads))
        theirs = case.theirs(threads)
        say(f"{f'{name}, Soufflé -j{threads}':48} {cells.cost(theirs)} {theirs.error}".rstrip())
        pairs[f"-j{threads}"] = Pair(ours, theirs, time_ratio(theirs, ours))
    bounded = session.measure(f"{name}, {BUDGET}", within_budget(case.ours(session.options.threads)))
    return Row(
        case.analysis, name, case.source.stat().st_size, pairs, bounded, faults(case, list(pairs.values()), bounded)
    )


def section(rows: list[Row]) -> str:
    def line(row: Row) -> list[str]:
        pairs = [(cells.cost(it.ours), cells.cost(it.theirs), cells.ratio(it.speedup)) for it in row.pairs.values()]
        verdict = f"**{', '.join(row.faults[:3])}**" if row.faults else "agree"
        return [
            row.name,
            str(row.size // 1000),
            *(cell for pair in pairs for cell in pair),
            cells.cost(row.bounded),
            verdict,
        ]

    header = [rows[0].analysis, "kB"]
    means = ["geometric mean", ""]
    for jobs in rows[0].pairs:
        header += [f"Draupnir {jobs}", f"Soufflé {jobs}", "speed-up"]
        means += ["", "", cells.ratio(mean_ratio(ratio for row in rows if (ratio := row.pairs[jobs].speedup)))]
    return table([*header, f"Draupnir in {BUDGET}", "answers"], [*map(line, rows), [*means, "", ""]])


def run(session: Session) -> Report:
    options = session.options
    if not options.ddisasm and not options.gigahorse:
        raise SetupError("the set `analyses` needs --ddisasm or --gigahorse")
    versions = {session.draupnir.name: session.draupnir.version()}
    cases: list[Case] = []
    if options.ddisasm:
        cases += ddisasm.cases(session, options.ddisasm)
        versions["ddisasm"] = ddisasm.version()
    if options.gigahorse:
        cases += gigahorse.cases(session, options.gigahorse)
    rows = [run_row(session, case) for case in cases]
    return Report(
        sections=["Seconds / peak MiB.", *(section(list(own)) for _, own in groupby(rows, lambda row: row.analysis))],
        rows=rows,
        versions=versions,
        passed=not any(row.faults for row in rows),
    )
