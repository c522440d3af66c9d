"""Measures the Python package from inside one process: `embedded.py PROBE PROGRAM FACTS`. It prints a JSON object."""

import json
import re
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import draupnir
import duckdb
import pyarrow

Figures = dict[str, float]
BUDGET_MIB = 64
REACH = """
WITH RECURSIVE reached(node) AS (SELECT node FROM source UNION SELECT dst FROM reached JOIN edge ON node = src)
SELECT node FROM reached
"""


def status(key: str) -> float:
    """A count, or a size in MiB."""
    found = re.search(rf"{key}:\s+(\d+)( kB)?", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) / (1024 if found[2] else 1)


def timed(work: Callable[[], int]) -> tuple[float, int]:
    start = time.perf_counter()
    answer = work()
    return time.perf_counter() - start, answer


def reach(rules: str, facts: Path) -> Figures:
    """From Arrow tables to an Arrow table, with the two engines taking turns."""

    def read(name: str, columns: list[str]) -> pyarrow.Table:
        return pyarrow.table(duckdb.read_csv(str(facts / name), delimiter="\t", header=False, names=columns))

    edge, source = read("edge.facts", ["src", "dst", "weight"]), read("source.facts", ["node"])
    inputs = {"edge": edge.rename_columns(["from", "to", "weight"]), "source": source}
    database = duckdb.connect(config={"preserve_insertion_order": "false"})
    database.execute("SET enable_progress_bar = false").register("edge", edge).register("source", source)

    def ours() -> int:
        return pyarrow.table(draupnir.eval(rules, inputs)["reached"]).num_rows

    def direct() -> int:
        return int(database.sql(REACH).to_arrow_table().num_rows)

    def copying() -> int:
        database.execute("CREATE OR REPLACE TABLE own AS SELECT src, dst FROM edge")
        return int(database.sql(REACH.replace("JOIN edge", "JOIN own")).to_arrow_table().num_rows)

    ways = {"Draupnir, s": ours, "DuckDB, s": direct, "DuckDB with a copy in its own table, s": copying}
    turns = [{name: timed(way) for name, way in ways.items()} for _ in range(3)]
    if len({rows for turn in turns for _, rows in turn.values()}) > 1:
        sys.exit("the answers differ")
    return {"edges": edge.num_rows} | {name: median(turn[name][0] for turn in turns) for name in ways}


def stream(rules: str, facts: Path) -> Figures:
    """The peak that a run and reading all of its result add to the process."""
    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    (relation,) = draupnir.eval(rules, fact_dir=facts, memory=f"{BUDGET_MIB}M").values()
    batches = timed(lambda: sum(batch.num_rows for batch in pyarrow.RecordBatchReader.from_stream(relation)))
    tuples = timed(lambda: sum(1 for _ in relation))
    if not batches[1] == tuples[1] == len(relation):
        sys.exit("rows are missing")
    sizes = {"rows": len(relation), "budget, MiB": BUDGET_MIB, "added, MiB": status("VmHWM") - before}
    return sizes | {"as batches, s": batches[0], "as tuples, s": tuples[0]}


def runs(rules: str, _: Path) -> Figures:
    """Many runs of one program on ten edges, each read to its end."""
    program, inputs = draupnir.Program(rules), {"edge": [(node, node + 1) for node in range(10)]}

    def repeat(count: int) -> int:
        return sum(len(list(relation)) for _ in range(count) for relation in program.eval(inputs).values())

    def held() -> list[float]:
        return [status("VmRSS"), status("Threads"), len(list(Path("/proc/self/fd").iterdir()))]

    repeat(500)
    before, (seconds, _rows) = held(), timed(lambda: repeat(10_000))
    growth = [after - first for after, first in zip(held(), before, strict=True)]
    return {"each of 10,000, ms": seconds / 10} | dict(zip(["more MiB", "threads", "files"], growth, strict=True))


def cancel(rules: str, facts: Path) -> Figures:
    """The time from a signal to its exception, at twenty moments of a run."""
    program, delays = draupnir.Program(rules), []
    whole, _ = timed(lambda: len(program.eval(fact_dir=facts)))
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for moment in (whole * step / 21 for step in range(1, 21)):
        start = time.perf_counter()
        try:
            signal.setitimer(signal.ITIMER_REAL, moment)
            program.eval(fact_dir=facts)
            signal.setitimer(signal.ITIMER_REAL, 0)
        except KeyboardInterrupt:
            delays.append(1000 * (time.perf_counter() - start - moment))
    return {"whole run, s": whole, "median, ms": median(delays), "longest, ms": max(delays)}


if __name__ == "__main__":
    probe, source_file, folder = sys.argv[1:]
    text = Path(source_file).read_text().replace(".printsize", ".output")
    print(json.dumps({it.__name__: it for it in (reach, stream, runs, cancel)}[probe](text, Path(folder))))
