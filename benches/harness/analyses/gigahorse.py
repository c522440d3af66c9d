"""The decompiler Gigahorse, on contracts of its own tests, with the macros that its driver passes."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness.analyses.case import Case, cached
from harness.measure import Command, Measurement, measure
from harness.session import Session
from harness.steps import SetupError, call, say

CONTRACTS = 10


def contracts(checkout: Path) -> list[Path]:
    """Contracts that are evenly spread over the ranks of their sizes, up to the largest."""
    by_text = {file.read_bytes(): file for file in sorted((checkout / "tests").rglob("*.hex"))}
    ranked = [file for _, file in sorted(by_text.items(), key=lambda item: (len(item[0]), item[0]))]
    if len(ranked) < CONTRACTS:
        raise SetupError(f"{checkout} has too few contracts in tests/")
    return [ranked[len(ranked) * step // CONTRACTS - 1] for step in range(1, CONTRACTS + 1)]


def facts(session: Session, checkout: Path, contract: Path) -> Path:
    folder = session.scratch / f"facts-{contract.stem}"
    call(sys.executable, checkout / "generatefacts", contract, folder)
    # An empty file asks for the default depth of contexts.
    (folder / "MaxContextDepth.csv").touch()
    return folder


def command(program: Path, functors: Path, folder: Path, threads: int) -> Command:
    return lambda out: ["env", f"LD_LIBRARY_PATH={functors}", program, "-F", folder, "-D", out, f"-j{threads}"]


def cases(session: Session, checkout: Path) -> Iterator[Case]:
    functors = checkout / "souffle-addon"
    if not (functors / "libfunctors.so").exists():
        raise SetupError(f"{functors} has no libfunctors.so; build it with `make WORD_SIZE=64`")
    flags = ["-M", f"GIGAHORSE_DIR={checkout} BULK_ANALYSIS=", "-L", str(functors), str(checkout / "logic" / "main.dl")]
    ours = session.scratch / "gigahorse"
    call(session.draupnir.binary, "souffle", "-o", ours, *flags)

    def theirs(folder: Path, threads: int) -> Measurement:
        # Soufflé emits no parallel loops for one thread, and the same ones for any other number.
        jobs = f"-j{min(threads, 2)}"
        rules = (file.read_bytes() for file in sorted(checkout.glob("[cl]*/**/*.dl")))
        program = cached("gigahorse", call("souffle", "--version").encode(), jobs.encode(), *rules)
        if not program.exists():
            say(f"building Gigahorse for Soufflé, {jobs}")
            call("souffle", jobs, "-o", program, *flags)
        return measure(command(program, functors, folder, threads), session.options.limit, session.options.repeats)

    for contract in contracts(checkout):
        folder = facts(session, checkout, contract)
        yield Case(
            "Gigahorse",
            contract,
            partial(command, ours, functors, folder),
            partial(theirs, folder),
            has_one_answer=False,
        )
