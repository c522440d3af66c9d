"""Gives the nodes of a graph other kinds of ids."""

import hashlib
from collections.abc import Callable
from pathlib import Path

Label = Callable[[str], str]


def hashed(node: str) -> str:
    """Anywhere in the range of a signed 64-bit integer."""
    return str(int.from_bytes(hashlib.blake2b(node.encode(), digest_size=8).digest(), signed=True))


def named(node: str) -> str:
    return f"urn:example:node:{hashlib.blake2b(node.encode(), digest_size=8).hexdigest()}"


def relabel(facts: Path, folder: Path, label: Label) -> Path:
    """Copies the edges of `facts` to `folder`, and returns that."""
    folder.mkdir()
    with (facts / "edge.facts").open() as edges, (folder / "edge.facts").open("w") as out:
        out.writelines("\t".join(map(label, line.split())) + "\n" for line in edges)
    return folder
