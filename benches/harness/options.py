"""The command line."""

import argparse
import math
import os
import re
from dataclasses import dataclass
from pathlib import Path

from harness.layout import TARGET

SETS = (
    "peers",
    "analyses",
    "variations",
    "cliffs",
    "threads",
    "memory",
    "strings",
    "spill",
    "formats",
    "profile",
    "library",
    "stored",
    "functions",
)
ENGINES = ("draupnir", "ascent", "flowlog", "crepe", "duckdb", "souffle")
UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}


@dataclass(frozen=True)
class Options:
    set: str
    workloads: list[str]
    engines: list[str] | None
    limit: float
    threads: int
    repeats: int
    scale: float
    data: Path | None
    draupnir: Path | None
    ddisasm: Path | None
    executables: list[Path]
    gigahorse: Path | None
    memory: list[str]
    uncached: bool
    shuffles: int
    recompile: bool
    out: Path


def budget_bytes(budget: str) -> int:
    return int(budget[:-1]) * UNITS[budget[-1]]


def names(text: str) -> list[str]:
    return text.split(",")


def engines(text: str) -> list[str]:
    if unknown := [name for name in names(text) if name not in ENGINES]:
        raise argparse.ArgumentTypeError(f"no engine is named {unknown[0]!r}; choose from {', '.join(ENGINES)}")
    return names(text)


def budgets(text: str) -> list[str]:
    if not all(re.fullmatch(r"[1-9]\d*[KMGT]", budget) for budget in names(text)):
        raise argparse.ArgumentTypeError("expected sizes such as 1G,256M")
    return names(text)


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("must be more than 0")
    return float(text)


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def path(text: str) -> Path:
    """Absolute, since every run starts in a folder of its own."""
    return Path(text).expanduser().resolve()


def existing(text: str) -> Path:
    if not path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return path(text)


def files(text: str) -> list[Path]:
    return [existing(name) for name in names(text)]


def parse() -> Options:
    parser = argparse.ArgumentParser(
        prog="benches/run",
        description="Measures Draupnir: beside its peers, on variations of the workloads, on cliffs, on one thread "
        "and on several, under memory budgets, on strings that spill, from each format, with a profile, from Python, "
        "with a database, or with functions.",
    )
    add = parser.add_argument
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    add("set", nargs="?", choices=SETS, default="peers", help="default: peers")
    add("-w", "--workloads", type=names, default=[], metavar="A,B", help="names of rows, or patterns: 'closure-*'")
    add("-e", "--engines", type=engines, metavar="A,B", help=f"of {', '.join(ENGINES)} (default: all that can be had)")
    add("-t", "--limit", type=positive, default=60.0, metavar="SECONDS", help="for one run (default: 60)")
    add("-j", "--threads", type=count, default=cores, metavar="N", help="default: all cores")
    add("-r", "--repeats", type=count, default=1, metavar="N", help="the median counts (default: 1)")
    add("--scale", type=positive, default=1.0, metavar="X", help="a factor on the rows of generated data (default: 1)")
    add("--data", type=existing, metavar="DIR", help="real data sets, used unscaled in place of generated ones")
    add("--draupnir", type=existing, metavar="PATH", help="a prebuilt binary (default: build this repository)")
    add("--ddisasm", type=existing, metavar="DIR", help="for `analyses`: a checkout of GrammaTech/ddisasm")
    add("--executables", type=files, default=[], metavar="A,B", help="the x86-64 ELF files that ddisasm analyses")
    add("--gigahorse", type=existing, metavar="DIR", help="for `analyses`: a checkout of gigahorse-toolchain")
    add("--memory", type=budgets, default="1G,256M,128M", metavar="A,B", help="budgets (default: %(default)s)")
    add("--uncached", action="store_true", help="for `memory`: repeat each run with the page cache out of play")
    add("--shuffles", type=count, default=3, metavar="N", help="of each program in `variations` (default: 3)")
    add("--recompile", action="store_true", help="compile the peers' programs again, to time that")
    add("--out", type=path, default=TARGET / "results", metavar="DIR", help="default: benches/target/results")
    return Options(**vars(parser.parse_args()))
