"""Seeded data for the cliffs. Each function gives the rows of some relations, about `size` of them."""

from collections.abc import Callable, Iterable
from math import isqrt
from pathlib import Path
from random import Random

from harness.variations.relabel import hashed

Relations = dict[str, Iterable[tuple[object, ...]]]
Generator = Callable[[int, Random], Relations]


def points(size: int, random: Random) -> Relations:
    """Points about ten apart, and intervals over them. One interval in a thousand is a hundred times as long."""
    starts = random.sample(range(10 * size), size)
    return {
        "point": ((x, random.randrange(size)) for x in starts),
        "span": ((x, x + random.randrange(1, 4000 if random.random() < 0.001 else 40)) for x in starts),
    }


def blocks(size: int, random: Random) -> Relations:
    """Blocks of four addresses, each of which leads into the next of one long path."""
    order = [0, *random.sample(range(1, size), size - 1)]
    pairs = zip(order, order[1:], strict=False)
    return {"block": ((4 * one, 4 * one + 4, 4 * other + random.randrange(4)) for one, other in pairs)}


def network(size: int, random: Random) -> Relations:
    """Hosts of which half know eight others, so that the closure has about `size` pairs."""
    hosts = isqrt(2 * size)
    edges = [(host, random.randrange(hosts)) for host in range(0, hosts, 2) for _ in range(8)]
    return {"edge": edges, "hashed": ((hashed(str(one)), hashed(str(other))) for one, other in edges)}


def mesh(size: int, _: Random) -> Relations:
    """A triangulated square whose edges lead right and down, so that the closure has about `size` pairs."""
    side = isqrt(isqrt(4 * size))
    steps = [(x, y, x + dx, y + dy) for x in range(side) for y in range(side) for dx, dy in ((0, 1), (1, 0), (1, 1))]
    return {"edge": ((x * side + y, u * side + v) for x, y, u, v in steps if u < side and v < side)}


def offers(size: int, random: Random) -> Relations:
    """Ten keys, each with many names and prices."""
    prices = random.sample(range(10 * size), size)
    return {"offer": ((random.randrange(10), f"offer {price}", price) for price in prices)}


def sides(size: int, random: Random) -> Relations:
    """Two sets whose product has about `size` pairs."""
    few = isqrt(size // 16)
    return {
        "left": ((value,) for value in random.sample(range(32 * few), few)),
        "right": ((value,) for value in random.sample(range(32 * few), 16 * few)),
    }


def web(size: int, random: Random) -> Relations:
    """Random links, five for each node, which a few wide rounds cross."""
    nodes = size // 5
    return {"link": ((at % nodes, random.randrange(nodes), random.randrange(1, 100)) for at in range(size))}


def chain(size: int, random: Random) -> Relations:
    """One path, which takes a round for each link."""
    return {"link": ((at, at + 1, random.randrange(1, 100)) for at in range(size))}


def write(generator: Generator, size: int, parent: Path) -> Path:
    """Gives a folder of the facts, which it writes unless they are there."""
    folder = parent / f"{generator.__name__}-{size}"
    if not folder.exists():
        folder.mkdir()
        for name, rows in generator(size, Random(size)).items():
            with (folder / f"{name}.facts").open("w") as file:
                file.writelines("\t".join(map(str, row)) + "\n" for row in rows)
    return folder
