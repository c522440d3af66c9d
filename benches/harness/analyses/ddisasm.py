"""The disassembler ddisasm. Its own command makes the facts, and holds its rules as Soufflé compiled them."""

import json
import re
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness.analyses.case import Case, cached
from harness.answer import Answer, digest
from harness.cargo import tool
from harness.layout import PROGRAMS
from harness.measure import Command, Measurement
from harness.session import Session
from harness.steps import SetupError, call, say

# What ddisasm prints when it starts to load its facts, and when its rules have run.
MARKS = (rb"    disassembly", rb"    disassembly.*compute *\[.*\]")


def version() -> str:
    return call("ddisasm", "--version").split()[0]


def dump(executable: Path) -> Path:
    """The folder with the facts of an executable, and with the relations that Soufflé derives from them."""
    folder = cached(executable.name, version().encode(), executable.read_bytes())
    if not (folder / "done").exists():
        say(f"disassembling {executable}")
        folder.mkdir(exist_ok=True)
        call("ddisasm", executable, "--debug-dir", folder, "--ir", folder / "ir")
        for file in (folder / "disassembly").glob("*.csv"):
            # ddisasm writes its addresses in hexadecimal.
            file.write_bytes(re.sub(rb"\b0x[0-9a-f]+\b", lambda number: b"%d" % int(number[0], 16), file.read_bytes()))
        (folder / "done").touch()
    return folder / "disassembly"


def expected(executable: Path) -> Answer:
    return {file.name: digest(file) for file in dump(executable).glob("*.csv")}


def run_souffle(session: Session, executable: Path, threads: int) -> Measurement:
    """Times the lines of progress as they come, since ddisasm cuts its own figures to whole seconds."""
    report = session.scratch / "cost.json"
    words = ["ddisasm", executable, "--ir", session.scratch / "ir", f"-j{threads}"]
    launch = [str(word) for word in (tool("measure"), report, session.options.limit, *words)]
    said = b""
    times: list[float] = []
    with subprocess.Popen(launch, stderr=subprocess.PIPE, bufsize=0) as run:
        while run.stderr and (chunk := run.stderr.read(4096)):
            said += chunk
            while len(times) < len(MARKS) and re.search(MARKS[len(times)], said):
                times.append(time.perf_counter())
    cost = json.loads(report.read_text())
    if len(times) == len(MARKS):
        return Measurement("ok", times[1] - times[0], cost["peak_bytes"], cost["io"], expected(executable))
    if cost["timed_out"]:
        return Measurement("timeout", session.options.limit, cost["peak_bytes"], cost["io"])
    raise SetupError(f"ddisasm failed on {executable}: {said.decode(errors='replace')[-2000:]}")


def cases(session: Session, checkout: Path) -> Iterator[Case]:
    if not session.options.executables:
        raise SetupError("--ddisasm needs --executables")
    draupnir = session.draupnir.binary
    include = session.scratch / "include"
    call(draupnir, "headers", include)
    library = ["-std=c++17", "-O2", "-shared", "-fPIC", f"-I{include}", f"-o{session.scratch / 'libfunctors.so'}"]
    call("c++", *library, PROGRAMS / "analyses" / "disassembly.cpp")
    program = session.scratch / "ddisasm"
    rules = checkout / "src" / "datalog" / "main.dl"
    call(draupnir, "souffle", "-M", "ARCH_AMD64", "-L", session.scratch, "-o", program, rules)

    def ours(executable: Path, threads: int) -> Command:
        facts = dump(executable)
        return lambda out: ["env", f"BINARY={executable}", program, "-F", facts, "-D", out, f"-j{threads}"]

    for executable in session.options.executables:
        yield Case(
            "ddisasm",
            executable,
            partial(ours, executable),
            partial(run_souffle, session, executable),
            has_one_answer=True,
        )
