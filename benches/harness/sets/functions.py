"""Functions, each beside another way to get its answer."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from harness import wikispeedia
from harness.data import DataSet, Facts
from harness.engines.closures import Closures
from harness.engines.duckdb import DuckDB
from harness.layout import PROGRAMS
from harness.measure import Command, Measurement
from harness.options import budget_bytes
from harness.ratio import Ratio, time_ratio
from harness.report import cells
from harness.report.document import Report
from harness.report.markdown import table
from harness.session import Session
from harness.steps import SetupError
from harness.verdict import Verdict, compare_own

CAPTION = (
    "Seconds / peak MiB, with the reading of the file. The ratio is the function's time over the other's, and the "
    "speed-up is its inverse."
)
READINGS = DataSet("readings", "readings")
CLICKS = DataSet("clicks", "clicks")
# Few enough for the forms in pure rules to finish.
FEW_CLICKS = DataSet("few-clicks", "clicks", scale=0.1)
FEWEST_CLICKS = DataSet("fewest-clicks", "clicks", scale=0.02)
REAL_CLICKS = DataSet(wikispeedia.NAME, generator="")
# One run on the real clicks is so short that it is mostly noise.
REAL_REPEATS = 5


@dataclass(frozen=True)
class Way:
    """A program, and how it is run."""

    label: str
    program: str
    runner: Literal["command", "host", "duckdb"] = "command"
    threads: int | None = None
    budget: str | None = None


@dataclass(frozen=True)
class Case:
    data: DataSet
    own: Way
    other: Way | None = None


JOURNEYS = Way("function", "clicks")
NEGATION = Way("rules with a negation", "clicks_negation")
RECURSION = Way("rules with a recursion", "clicks_recursion")
AGGREGATES = Way("rules with aggregates", "clicks_aggregates")
WINDOWS = Way("DuckDB", "clicks", "duckdb")
ONE_GROUP = Way("default budget", "one_group")

CASES = {
    "load": Case(READINGS, Way("no function", "load")),
    "formula": Case(READINGS, Way("function", "formula", "host"), Way("Rust closure", "formula_closure", "host")),
    "loop": Case(READINGS, Way("function", "loop", "host"), Way("Rust closure", "loop_closure", "host")),
    "sum": Case(READINGS, Way("function", "sum"), Way("built-in sum", "sum_built_in")),
    "clicks-negation": Case(FEWEST_CLICKS, JOURNEYS, NEGATION),
    "clicks-recursion": Case(FEW_CLICKS, JOURNEYS, RECURSION),
    "clicks-aggregates": Case(FEW_CLICKS, JOURNEYS, AGGREGATES),
    "clicks-duckdb": Case(CLICKS, JOURNEYS, WINDOWS),
    "clicks-threads": Case(CLICKS, JOURNEYS, replace(JOURNEYS, label="one thread", threads=1)),
    "one-group": Case(READINGS, replace(ONE_GROUP, label="64M", budget="64M"), ONE_GROUP),
    "wikispeedia-negation": Case(REAL_CLICKS, JOURNEYS, NEGATION),
    "wikispeedia-recursion": Case(REAL_CLICKS, JOURNEYS, RECURSION),
    "wikispeedia-aggregates": Case(REAL_CLICKS, JOURNEYS, AGGREGATES),
    "wikispeedia-duckdb": Case(REAL_CLICKS, JOURNEYS, WINDOWS),
}


@dataclass(frozen=True)
class Row:
    name: str
    data: str
    run: Measurement
    verdict: Verdict
    beside: str = ""
    other_run: Measurement | None = None
    ratio: Ratio | None = None
    speedup: Ratio | None = None


class Bench:
    """Builds and installs only what the chosen rows need."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.versions = {session.draupnir.name: session.draupnir.version()}

    @cached_property
    def host(self) -> Closures:
        return Closures(self.session.options.draupnir, self.session.scratch)

    @cached_property
    def duckdb(self) -> DuckDB:
        duckdb = DuckDB()
        self.versions[duckdb.name] = duckdb.version()
        return duckdb

    def facts(self, data: DataSet) -> Facts:
        if data != REAL_CLICKS:
            return self.session.facts(data)
        if self.session.options.data is None:
            raise SetupError(f"the rows of {data.name} need --data, with a subfolder of that name")
        return wikispeedia.as_shop(self.session.options.data, self.session.scratch / data.name)

    def command(self, way: Way, facts: Facts) -> Command:
        source, threads = PROGRAMS / "functions" / f"{way.program}.dl", way.threads or self.session.options.threads
        match way.runner:
            case "command":
                flags = ["--memory", way.budget] if way.budget else []
                return self.session.draupnir.command(source, facts.folder, threads, *flags)
            case "host":
                return self.host.command(source, facts.folder, threads)
            case "duckdb":
                if (query := self.duckdb.prepare(way.program)) is None:
                    raise SetupError(f"DuckDB has no version of {way.program}")
                return query.command(facts.folder, threads)

    def row(self, name: str) -> Row:
        case = CASES[name]
        facts, repeats = self.facts(case.data), REAL_REPEATS if case.data == REAL_CLICKS else 1
        runs = {
            way.label: self.session.measure(f"{name}, {way.label}", self.command(way, facts), repeats)
            for way in (case.own, case.other)
            if way
        }
        own, verdict = runs[case.own.label], compare_own(runs)
        if verdict.passed and case.own.budget and own.peak_bytes > budget_bytes(case.own.budget):
            verdict = Verdict(False, "**over budget**")
        with (facts.folder / ("reading.facts" if case.data == READINGS else "click.facts")).open("rb") as log:
            count = sum(block.count(b"\n") for block in iter(lambda: log.read(1 << 20), b""))
        data = f"{facts.origin}, {count:,} rows"
        if case.other is None:
            return Row(name, data, own, verdict)
        other = runs[case.other.label]
        return Row(name, data, own, verdict, case.other.label, other, time_ratio(own, other), time_ratio(other, own))


def run(session: Session) -> Report:
    given = session.options.data
    has_real = given is not None and (given / REAL_CLICKS.name).is_dir()
    chosen = session.choose(CASES, (name for name, case in CASES.items() if has_real or case.data != REAL_CLICKS))
    bench = Bench(session)
    rows = [bench.row(name) for name in chosen]
    lines = [
        [row.name, row.data, row.beside, cells.cost(row.run), cells.cost(row.other_run)]
        + [cells.ratio(row.ratio), cells.ratio(row.speedup), row.verdict.text]
        for row in rows
    ]
    header = ["row", "data", "beside", "cost", "other's cost", "ratio", "speed-up", "answers"]
    return Report(
        sections=[CAPTION, table(header, lines, labels=3)],
        rows=rows,
        versions=bench.versions,
        passed=all(row.verdict.passed for row in rows),
    )
