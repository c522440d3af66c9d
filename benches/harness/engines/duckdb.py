"""DuckDB, from Python, in a virtual environment of its own."""

import sys
from pathlib import Path

from harness.engines.engine import Executable
from harness.layout import PEERS, TARGET
from harness.steps import call, say

SCRIPTS = PEERS / "duckdb"
ENVIRONMENT = TARGET / "duckdb"
PYTHON = ENVIRONMENT / "bin/python"


class DuckDB:
    name = "DuckDB"

    def __init__(self) -> None:
        wanted, installed = SCRIPTS / "requirements.txt", ENVIRONMENT / "requirements.txt"
        if not (PYTHON.exists() and installed.exists() and installed.read_text() == wanted.read_text()):
            say("installing DuckDB")
            call(sys.executable, "-m", "venv", "--clear", ENVIRONMENT)
            call(PYTHON, "-m", "pip", "install", "-r", wanted)
            installed.write_text(wanted.read_text())

    def version(self) -> str:
        return call(PYTHON, "-I", "-c", "import duckdb; print(duckdb.__version__)").strip()

    def convert(self, facts: Path, target: Path, ending: str) -> None:
        call(PYTHON, "-I", SCRIPTS / "convert.py", facts, target, ending)

    def prepare(self, program: str) -> Executable | None:
        script = SCRIPTS / f"{program}.sql"
        if not script.exists():
            return None
        start = (PYTHON, "-I", SCRIPTS / "run.py", script)
        return Executable(lambda facts, threads: lambda out: [*start, facts, out, str(threads)])
