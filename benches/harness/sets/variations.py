"""Draupnir on other ways to write a workload, each beside its original."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from harness.layout import PROGRAMS
from harness.measure import Measurement
from harness.ratio import Ratio, time_ratio
from harness.report import cells
from harness.report.document import Report
from harness.report.markdown import table
from harness.session import Session
from harness.variations.catalogue import Variation, catalogue
from harness.variations.large_program import large_program
from harness.variations.relabel import relabel
from harness.verdict import Verdict, compare_own
from harness.workloads import Workload

STARTUP = "startup"
LARGE = "large-program"
# One run of a few milliseconds is mostly noise.
STARTUP_REPEATS = 21
CAPTION = "Seconds / peak MiB. The ratio is the variation's time over its original's."


@dataclass(frozen=True)
class Row:
    variation: str
    original: str
    run: Measurement
    original_run: Measurement
    ratio: Ratio | None
    verdict: Verdict


def run_variation(session: Session, variation: Variation) -> Measurement:
    source = session.scratch / f"{variation.name}.dl"
    source.write_text(variation.text)
    facts = session.facts(variation.original.data).folder
    if variation.label:
        facts = relabel(facts, session.scratch / variation.name, variation.label)
    return session.measure(variation.name, session.draupnir.command(source, facts, session.options.threads))


def run_rows(session: Session, variations: Sequence[Variation]) -> list[Row]:
    @cache
    def run_original(workload: Workload) -> Measurement:
        facts = session.facts(workload.data).folder
        return session.measure(workload.name, session.draupnir.command(workload.source, facts, session.options.threads))

    rows = []
    for variation in variations:
        original, varied = run_original(variation.original), run_variation(session, variation)
        # A variation may report more relations than its original.
        shared = replace(varied, answer={key: value for key, value in varied.answer.items() if key in original.answer})
        verdict = compare_own({"original": original, "variation": shared})
        ratio = time_ratio(varied, original)
        rows.append(Row(variation.name, variation.original.name, varied, original, ratio, verdict))
    return rows


def run_startup(session: Session) -> Measurement:
    command = session.draupnir.command(PROGRAMS / "variations/startup.dl", session.scratch, session.options.threads)
    return session.measure(STARTUP, command, STARTUP_REPEATS)


def run_large(session: Session) -> Measurement:
    source = session.scratch / f"{LARGE}.dl"
    source.write_text(large_program())
    return session.measure(LARGE, session.draupnir.command(source, session.scratch, session.options.threads))


def sentence(subject: str, run: Measurement) -> str:
    if not run.ok:
        return f"{subject} gave no answer: {cells.time(run)}."
    cost = f"{run.seconds * 1000:.1f} ms and {cells.mebibytes(run.peak_bytes)} MiB"
    return f"{subject} takes {cost}, as the median of {len(run.samples)} runs."


def run(session: Session) -> Report:
    offered = {variation.name: variation for variation in catalogue(session.options.shuffles)}
    alone = {STARTUP: ("A ten-line program", run_startup), LARGE: ("A program of 25,000 lines", run_large)}
    names = [*offered, *alone]
    chosen = session.choose(names, names)
    rows = run_rows(session, [offered[name] for name in chosen if name in offered])
    runs = {name: measure(session) for name, (_, measure) in alone.items() if name in chosen}
    lines = [
        [row.variation, row.original, cells.cost(row.run), cells.cost(row.original_run)]
        + [cells.ratio(row.ratio), row.verdict.text]
        for row in rows
    ]
    header = ["variation", "original", "cost", "original's cost", "ratio", "answers"]
    sections = [CAPTION, table(header, lines, labels=2)] if rows else []
    return Report(
        sections=sections + [sentence(alone[name][0], run) for name, run in runs.items()],
        rows=rows,
        versions={session.draupnir.name: session.draupnir.version()},
        passed=all(row.verdict.passed for row in rows) and all(run.ok for run in runs.values()),
        summary=dict(runs),
    )
