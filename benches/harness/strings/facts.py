"""Seeded data for the jobs on strings. Each function gives about `size` rows."""

from random import Random
from uuid import UUID

from harness.cliffs.facts import Relations


def transfers(size: int, random: Random) -> Relations:
    """Twenty for each account, at random times below a million."""
    accounts = [str(UUID(int=random.getrandbits(128))) for _ in range(size // 20)]
    return {"transfer": ((*random.choices(accounts, k=2), random.randrange(10**6)) for _ in range(size))}


def edges(size: int, random: Random) -> Relations:
    """Two random edges from each node."""
    nodes = size // 2
    return {"edge": ((at % nodes, random.randrange(nodes)) for at in range(size))}


def lines(size: int, random: Random) -> Relations:
    """Lines of twelve words, ten for each user, and random pairs of those lines."""
    words = ["".join(random.choices("abcdefghijklmnop", k=random.randrange(3, 10))) for _ in range(50_000)]
    texts = [" ".join(random.choices(words, k=12)) for _ in range(size)]
    return {
        "line": ((random.randrange(size // 10), random.randrange(10**6), text) for text in texts),
        "pair": (tuple(random.choices(texts, k=2)) for _ in range(size)),
    }
