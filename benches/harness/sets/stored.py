"""Databases: single-row updates beside FlowLog's incremental mode, and queries from a cold process."""

import json
import os
import random
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from subprocess import PIPE, Popen
from typing import IO

from harness.engines.libraries import WORKSPACE
from harness.report.document import Report
from harness.report.markdown import table
from harness.session import Session
from harness.steps import SetupError, call, say
from harness.workloads import WORKLOADS, Workload

UPDATED = ("pointsto", "ontology")
PARTIAL = "closure-usa"
ROWS = 100
"""Each is deleted, and then inserted again."""

KEYS = 50
MIB = 1 << 20

Fact = tuple[str, list[str]]
Change = Callable[[str, Fact], int]
"""Commits a "delete" or an "insert", and gives the number of rows of outputs that change."""


@dataclass(frozen=True)
class Row:
    workload: str
    engine: str
    figures: dict[str, float]


@contextmanager
def serving(words: Sequence[str | Path], figures: dict[str, float]) -> Iterator[tuple[IO[str], IO[str]]]:
    """The input and the output of a process, whose peak is then added to the figures."""
    with Popen(words, stdin=PIPE, stdout=PIPE, text=True, bufsize=1) as process:
        assert process.stdin and process.stdout
        yield process.stdin, process.stdout
        peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        figures["peak while updating, MiB"] = int(peak[1]) / 1024 if peak else 0


def through_watch(into: IO[str], answers: IO[str]) -> Change:
    def change(op: str, fact: Fact) -> int:
        into.write(json.dumps({"op": op, "relation": fact[0], "row": fact[1]}) + '\n{"op":"commit"}\n')
        for count, line in enumerate(answers):
            if line.startswith('{"op":"commit"'):
                return count
            if line.startswith('{"op":"abort"'):
                break
        raise SetupError(f"cannot {op} {fact}")

    return change


def through_peer(into: IO[str], answers: IO[str]) -> Change:
    def change(op: str, fact: Fact) -> int:
        into.write("\t".join(["+" if op == "insert" else "-", fact[0], *fact[1]]) + "\n")
        return int(answers.readline())

    return change


def spread(name: str, seconds: list[float]) -> dict[str, float]:
    ranks = {"median": 0.5, "p95": 0.95, "p99": 0.99, "longest": 1}
    return {f"{name} {key}, ms": 1000 * sorted(seconds)[round(at * (len(seconds) - 1))] for key, at in ranks.items()}


def timed(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def latencies(change: Change, facts: list[Fact]) -> dict[str, float]:
    pairs = [(timed(change, "delete", fact), timed(change, "insert", fact)) for fact in facts]
    return spread("delete", [pair[0] for pair in pairs]) | spread("insert", [pair[1] for pair in pairs])


def sync_seconds(folder: Path) -> float:
    with (folder / "synced").open("wb", buffering=0) as file:
        return median(timed(os.fdatasync, file.fileno()) for _ in range(51) if file.write(bytes(4096)))


class Stored:
    """A database of a workload's data, and the figures of the run that made it."""

    def __init__(self, session: Session, workload: Workload, label: str, budget: str, more_rules: str = "") -> None:
        self.binary, self.facts = session.draupnir.binary, session.facts(workload.data).folder
        self.folder, source = session.scratch / f"{workload.name}-{label}", session.scratch / f"{label}.dl"
        self.flags = ["--db", str(self.folder), f"-j{session.options.threads}", f"--memory={budget}"]
        source.write_text(workload.source.read_text() + more_rules)
        made = session.measure(
            f"{workload.name}, {label}",
            lambda out: [self.binary, "eval", source, "-F", self.facts, "-D", out, *self.flags],
        )
        if not made.ok:
            raise SetupError(f"cannot store {workload.name}: {made.error or made.status}")
        self.figures = {"full run, s": made.seconds, "its peak, MiB": made.peak_bytes / MIB}
        self.figures["file, MiB"] = (self.folder / "draupnir.db").stat().st_size / MIB

    def watch(self) -> Sequence[str | Path]:
        return [self.binary, "watch", *self.flags]

    def query(self, key: int) -> str:
        return call(self.binary, "query", *self.flags, f"path({key}, y)")


def facts_that_matter(session: Session, workload: Workload) -> list[Fact]:
    """Input rows at random, of those whose deletion changes a derived relation."""
    rules = workload.source.read_text()
    inputs, outputs = (set(re.findall(rf"^\.{word} (\w+)", rules, re.MULTILINE)) for word in ("input", "output"))
    derived = set(re.findall(r"^\.decl (\w+)", rules, re.MULTILINE)) - inputs
    more_outputs = "".join(f"\n.output {name}" for name in derived - outputs)
    stored = Stored(session, workload, "all-outputs", session.options.memory[0], more_outputs)
    lines = {(name, line) for name in inputs for line in (stored.facts / f"{name}.facts").read_text().splitlines()}
    chosen: list[Fact] = []
    with serving(stored.watch(), {}) as pipes:
        change = through_watch(*pipes)
        for name, line in random.Random(0).sample(sorted(lines), len(lines)):
            fact = (name, line.split("\t"))
            if change("delete", fact) + change("insert", fact):
                chosen.append(fact)
            if len(chosen) == ROWS:
                break
    return chosen


def updates(session: Session, workload: Workload) -> list[Row]:
    facts, rows = facts_that_matter(session, workload), []
    for budget in session.options.memory:
        stored = Stored(session, workload, budget, budget)
        ours = stored.figures | {"sync, ms": 1000 * sync_seconds(session.scratch)}
        with serving(stored.watch(), ours) as pipes:
            ours |= latencies(through_watch(*pipes), facts)
        rows.append(Row(workload.name, f"Draupnir in {budget}", ours))
    if "flowlog" in (session.options.engines or ["flowlog"]):
        say(f"{workload.name}, FlowLog")
        peer = WORKSPACE.binary(f"{workload.program}-updates", "-p", "peer-flowlog-incremental").path
        theirs: dict[str, float] = {}
        with serving([peer, stored.facts, session.scratch, str(session.options.threads)], theirs) as pipes:
            theirs["full run, s"] = timed(pipes[1].readline)
            theirs |= latencies(through_peer(*pipes), facts)
        rows.append(Row(workload.name, "FlowLog", theirs))
    return rows


def queries(session: Session, workload: Workload, budget: str) -> Row:
    """Each key is new, so a partial relation has to compute it and to store it."""
    stored = Stored(session, workload, budget, budget, "\n.partial path(from)" if workload.name == PARTIAL else "")
    nodes = sorted({int(line.split("\t")[0]) for line in (stored.facts / "edge.facts").read_text().splitlines()})
    keys = [*nodes[:5], *random.Random(0).sample(nodes[5:], min(KEYS, len(nodes) - 5))]
    figures = stored.figures | spread("query", [timed(stored.query, key) for key in keys])
    return Row(workload.name, f"Draupnir in {budget}", figures)


def run(session: Session) -> Report:
    names, rows = [*UPDATED, "closure-road", PARTIAL], []
    for name in session.choose(names, names):
        workload = WORKLOADS[name]
        if name in UPDATED:
            rows += updates(session, workload)
        else:
            rows += [queries(session, workload, budget) for budget in session.options.memory]
    lines = [[row.workload, row.engine, name, f"{value:.4g}"] for row in rows for name, value in row.figures.items()]
    sections = [table(["workload", "engine", "figure", "value"], lines, labels=3)]
    return Report(sections=sections, rows=rows, versions={"Draupnir": session.draupnir.version()}, passed=True)
