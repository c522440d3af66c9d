"""What a run computed, in a form that can be compared across engines."""

import hashlib
import os
import subprocess
from pathlib import Path

from harness.steps import SetupError

Answer = dict[str, str]
"""The size of each relation that was printed, and the digest of each file that was written."""


def digest(file: Path) -> str:
    """The first 16 digits of `LC_ALL=C sort FILE | sha256sum`."""
    hashed = hashlib.sha256()
    with subprocess.Popen(["sort", file], stdout=subprocess.PIPE, env=os.environ | {"LC_ALL": "C"}) as sort:
        while sort.stdout and (block := sort.stdout.read(1 << 20)):
            hashed.update(block)
    if sort.returncode != 0:
        raise SetupError(f"cannot sort {file}")
    return hashed.hexdigest()[:16]


def read_answer(stdout: str, out: Path) -> Answer:
    sizes = {name: size for name, _, size in (line.partition("\t") for line in stdout.splitlines())}
    return sizes | {file.name: digest(file) for file in sorted(out.glob("*.csv"))}
