"""A program as large as the largest that people have, on next to no data.

It has 25,000 lines and 1,500 relations. 300 of them are one recursion, and the others are in instances of components
that inherit and nest. Its rules use macros, records, negation, aggregates, alternatives and an inline relation.
"""

import random

RECURSIVE = 300
MODULES = 120
RELATIONS_IN_MODULE = 10
RULES_OF_RELATION = 4

PRELUDE = """\
#define LINK(from, to) edge(from, to, _)
.type Node <: number
.type Pair = [first: Node, second: Node]
.decl edge(from: Node, to: Node, label: symbol)
edge(x, (x * 7 + y) % 40, to_string(y)) :- x = range(0, 40), y = range(0, 2), (x + y) % 3 != 0.
.decl pair(both: Pair)
pair([x, y]) :- LINK(x, y).
.decl near(a: Node, b: Node) inline
near(a, b) :- a - b < 30, b - a < 30.
.comp Base<T> { .decl given(a: T, b: T) overridable given(a, b) :- LINK(a, b). }
"""


def rule(dice: random.Random, head: str, readable: list[str], complete: list[str]) -> str:
    first, second, finished = dice.choice(readable), dice.choice(readable), dice.choice(complete)
    join = dice.choice([f"{second}(y, z)", "LINK(y, z)", "pair([y, z])", f'edge(y, z, "{dice.randrange(2)}")'])
    test = dice.choice(
        [
            f"!{finished}(z, x)",
            "near(x, z)",
            f"(x < z ; x % 5 = {dice.randrange(5)})",
            f"count : {{ {finished}(z, _) }} < {dice.randrange(2, 30)}",
            f"z % 4 != {dice.randrange(4)}",
        ]
    )
    return f"{head}(x, z) :-\n  {first}(x, y),\n  {join},\n  {test}.\n"


def module(dice: random.Random, number: int) -> str:
    """It reads the recursion and the module before it."""
    readable = ["given", f"core{dice.randrange(RECURSIVE)}", *([f"m{number - 1}.inner.r0"] if number else [])]
    body = ""
    for place in reversed(range(RELATIONS_IN_MODULE - 1)):
        body += f".decl r{place}(a: T, b: T)\n"
        rules = RULES_OF_RELATION + 1 - place % 2
        body += "".join(rule(dice, f"r{place}", readable[-3:], readable) for _ in range(rules))
        readable.append(f"r{place}")
    return (
        f".comp Module{number}<N> {{\n.comp Inner<T> : Base<T> {{\n{body}}}\n.init inner = Inner<N>\n}}\n"
        f".init m{number} = Module{number}<Node>\n.printsize m{number}.inner.r0\n"
    )


def large_program() -> str:
    dice = random.Random(1)
    parts = [PRELUDE, ".decl step(a: Node, b: Node)\nstep(a, b) :- LINK(a, b).\ncore0(a, b) :- step(a, b).\n"]
    for number in range(RECURSIVE):
        earlier = [f"core{(number - back) % RECURSIVE}" for back in (1, 2, 50)]
        parts.append(f".decl core{number}(a: Node, b: Node)\n")
        parts.append(f"core{number}(a, b) :- {earlier[0]}(a, b), a != {number}.\n")
        parts += [rule(dice, f"core{number}", earlier, ["step"]) for _ in range(RULES_OF_RELATION - 1)]
    return "".join(parts + [module(dice, number) for number in range(MODULES)])
