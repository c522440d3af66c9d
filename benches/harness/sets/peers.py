"""Draupnir beside the other engines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.engines.draupnir import Draupnir
from harness.engines.engine import Engine, Executable
from harness.engines.field import BEYOND, chosen_peers
from harness.measure import Measurement
from harness.ratio import Ratio, mean_ratio, time_ratio
from harness.report import cells, chart
from harness.report.document import Report
from harness.report.markdown import table
from harness.session import Session
from harness.verdict import Verdict, compare
from harness.workloads import Workload

Executables = Mapping[str, Executable]
"""One program, by the engines that have it."""

CompileTimes = Mapping[str, Mapping[str, float]]
"""Seconds by program, and then by engine."""

CAPTION = (
    "Seconds / peak MiB of the whole process, with loading and without compiling. `>` marks a run that was stopped, "
    "and a blank a workload that the engine cannot run. The ratio is the fastest peer's time over Draupnir's."
)


@dataclass(frozen=True)
class Row:
    workload: str
    data: str
    runs: dict[str, Measurement]
    fastest_peer: str | None
    ratio: Ratio | None
    verdict: Verdict


def run_row(session: Session, workload: Workload, executables: Executables) -> Row:
    facts = session.facts(workload.data)
    runs = {
        name: session.measure(f"{workload.name}, {name}", executable.command(facts.folder, session.options.threads))
        for name, executable in executables.items()
        if (name, workload.name) not in BEYOND
    }
    own = runs.get(Draupnir.name)
    verdict = Verdict(False, "**failed**") if own and own.status == "failed" else compare(runs)
    rivals = [name for name, run in runs.items() if name != Draupnir.name and run.status != "failed"]
    fastest = min(rivals, key=lambda name: runs[name].seconds, default=None)
    ratio = time_ratio(runs[fastest], own) if own and fastest and verdict.passed else None
    return Row(workload.name, facts.origin, runs, fastest if fastest and runs[fastest].ok else None, ratio, verdict)


def time_table(rows: Sequence[Row], engines: Sequence[str], mean: Ratio | None) -> str:
    lines = [
        [row.workload, row.data, *(cells.cost(row.runs.get(engine)) for engine in engines)]
        + [row.fastest_peer or "", cells.ratio(row.ratio), row.verdict.text]
        for row in rows
    ]
    counted = f"{sum(row.ratio is not None for row in rows)} of {len(rows)} rows"
    lines.append(["geometric mean", counted, *("" for _ in engines), "", cells.ratio(mean), ""])
    return table(["workload", "data", *engines, "fastest peer", "ratio", "answers"], lines, labels=2)


def compile_sections(times: CompileTimes) -> list[str]:
    engines = list(dict.fromkeys(engine for by_engine in times.values() for engine in by_engine))
    if not engines:
        return []
    lines = [
        [program, *(cells.seconds(by_engine[engine]) if engine in by_engine else "" for engine in engines)]
        for program, by_engine in times.items()
    ]
    caption = "Seconds to compile each program when it was last built, with the engine's own libraries already built."
    return [caption, table(["program", *engines], lines)]


def run(session: Session) -> Report:
    workloads = session.workloads()
    engines: list[Engine] = [session.draupnir] if "draupnir" in (session.options.engines or ["draupnir"]) else []
    engines += chosen_peers(session.options)
    # Everything is built first, so that a build that fails wastes no runs.
    programs = {
        program: {engine.name: executable for engine in engines if (executable := engine.prepare(program))}
        for program in dict.fromkeys(workload.program for workload in workloads)
    }
    compile_times = {
        program: {name: each.compile_seconds for name, each in executables.items() if each.compile_seconds}
        for program, executables in programs.items()
    }
    rows = [run_row(session, workload, programs[workload.program]) for workload in workloads]
    names = [engine.name for engine in engines]
    mean = mean_ratio(row.ratio for row in rows if row.ratio)
    return Report(
        sections=[CAPTION, time_table(rows, names, mean), *compile_sections(compile_times)],
        rows=rows,
        versions={engine.name: engine.version() for engine in engines},
        passed=all(row.verdict.passed for row in rows),
        summary={"geometric_mean": mean, "compile_seconds": compile_times},
        chart=chart.draw({row.workload: row.runs for row in rows}, names),
    )
