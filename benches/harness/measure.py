"""Timed runs of one command. The clock and the counters are read by `tools/src/bin/measure.rs`."""

import json
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from subprocess import DEVNULL, run
from typing import Literal

from harness.answer import Answer, read_answer
from harness.cargo import tool
from harness.layout import TARGET
from harness.steps import SetupError

Command = Callable[[Path], Sequence[str | Path]]
"""The words of a command, given the folder that it should write to."""


@dataclass(frozen=True)
class Measurement:
    status: Literal["ok", "timeout", "failed"]
    seconds: float
    """Wall time, or the limit if that was reached."""
    peak_bytes: int
    io: dict[str, int]
    """The counters of `/proc/PID/io`, where the system has them."""
    answer: Answer = field(default_factory=dict)
    error: str = ""
    samples: tuple[float, ...] = ()
    """The wall time of every repeat."""

    @property
    def ok(self) -> bool:
        return self.status == "ok"


def measure_once(command: Command, limit: float) -> Measurement:
    launcher = tool("measure")
    with tempfile.TemporaryDirectory(prefix="out-", dir=TARGET) as folder:
        out = Path(folder)
        report = out / "cost.json"
        words = [launcher, report, str(limit), *command(out)]
        done = run(words, cwd=out, stdin=DEVNULL, capture_output=True, text=True, errors="replace", check=False)
        if done.returncode != 0:
            raise SetupError(f"cannot measure {words[3]}: {done.stderr.strip()}")
        cost = json.loads(report.read_text())
        measured = Measurement("ok", cost["seconds"], cost["peak_bytes"], cost["io"])
        if cost["timed_out"]:
            return replace(measured, status="timeout", seconds=limit)
        if not cost["success"]:
            return replace(measured, status="failed", error=f"{cost['status']}: {done.stderr.strip()[-2000:]}")
        return replace(measured, answer=read_answer(done.stdout, out))


def measure(command: Command, limit: float, repeats: int) -> Measurement:
    """The run of median time, with the highest peak of any. A run that gives no answer ends the repeats."""
    runs: list[Measurement] = []
    for _ in range(repeats):
        latest = measure_once(command, limit)
        if not latest.ok:
            return latest
        if runs and latest.answer != runs[0].answer:
            return replace(latest, status="failed", error="two runs gave different answers")
        runs.append(latest)
    median = sorted(runs, key=lambda each: each.seconds)[repeats // 2]
    peak = max(each.peak_bytes for each in runs)
    return replace(median, peak_bytes=peak, samples=tuple(each.seconds for each in runs))
