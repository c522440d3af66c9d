"""Puts the literals of every body in a random order."""

import random
import re

RULE = re.compile(r"^(.+ :- )(.+)\.$", re.MULTILINE)
# A comma that is not inside an atom. The workloads nest no parentheses in a body.
BETWEEN_LITERALS = re.compile(r", (?![^(]*\))")


def shuffle_bodies(program: str, seed: int) -> str:
    """Takes a program with each rule on one line."""
    # `random` is the one method whose sequence Python promises to keep.
    draw = random.Random(seed).random

    def shuffled(rule: re.Match[str]) -> str:
        literals = sorted(BETWEEN_LITERALS.split(rule[2]), key=lambda _: draw())
        return f"{rule[1]}{', '.join(literals)}."

    return RULE.sub(shuffled, program)
