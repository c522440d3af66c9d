"""Folders of facts: real ones where the user has them, and generated ones otherwise."""

import hashlib
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness.cargo import tool
from harness.layout import TARGET, TOOLS
from harness.steps import call, say


@dataclass(frozen=True)
class DataSet:
    name: str
    """Its subfolder under `--data`."""
    generator: str
    scale: float = 1


@dataclass(frozen=True)
class Facts:
    folder: Path
    origin: str
    """What a report calls it."""


@cache
def generator_digest() -> str:
    """Changes with the generator's source, so that stale data is never used."""
    sources = sorted((TOOLS / "src/bin/generate").glob("*.rs"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:8]


def find(data: DataSet, given: Path | None, scale: float) -> Facts:
    if given and (given / data.name).is_dir():
        return Facts(given / data.name, data.name)
    scale *= data.scale
    stem = f"{data.generator}-x{scale:g}"
    folder = TARGET / "data" / f"{stem}-{generator_digest()}"
    if not folder.exists():
        say(f"generating {data.generator} at scale {scale:g}")
        for stale in folder.parent.glob(f"{stem}-*"):
            shutil.rmtree(stale)
        partial = folder.with_name(f"{folder.name}-partial")
        call(tool("generate"), data.generator, partial, f"{scale:g}")
        partial.rename(folder)
    return Facts(folder, f"generated {data.generator}")


def warm(folder: Path) -> None:
    """Brings the facts into the page cache, so that the first engine to read them pays no more than the last."""
    buffer = bytearray(1 << 20)
    for file in folder.glob("*.facts"):
        with file.open("rb", buffering=0) as stream:
            while stream.readinto(buffer):
                pass
