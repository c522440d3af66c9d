"""What every set needs: its rows chosen, its data found, and commands measured under the user's options."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from harness import data
from harness.engines.draupnir import Draupnir
from harness.measure import Command, Measurement, measure
from harness.options import Options
from harness.report.cells import cost
from harness.steps import SetupError, say
from harness.workloads import STANDARD, WORKLOADS, Workload


class Session:
    def __init__(self, options: Options, scratch: Path) -> None:
        self.options = options
        self.scratch = scratch
        """For programs and facts that last as long as the session."""

    @cached_property
    def draupnir(self) -> Draupnir:
        return Draupnir(self.options.draupnir, self.scratch)

    def choose(self, offered: Collection[str], usual: Iterable[str]) -> list[str]:
        """The rows that the user asked for. A pattern matches only the usual ones, and a name any."""
        usual = list(usual)
        chosen: list[str] = []
        for pattern in self.options.workloads or ["*"]:
            matches = [pattern] if pattern in offered else [name for name in usual if fnmatchcase(name, pattern)]
            if not matches:
                raise SetupError(f"no row matches {pattern!r}; choose from {', '.join(offered)}")
            chosen += matches
        return list(dict.fromkeys(chosen))

    def workloads(self) -> list[Workload]:
        return [WORKLOADS[name] for name in self.choose(WORKLOADS, (workload.name for workload in STANDARD))]

    def facts(self, data_set: data.DataSet) -> data.Facts:
        facts = data.find(data_set, self.options.data, self.options.scale)
        data.warm(facts.folder)
        return facts

    def measure(self, label: str, command: Command, least_repeats: int = 1) -> Measurement:
        measured = measure(command, self.options.limit, max(self.options.repeats, least_repeats))
        say(f"{label:48} {cost(measured)} {measured.error}".rstrip())
        return measured
