"""Programs with hundreds of rules in one recursion, as a program that writes Datalog would emit."""

RULES = 300


def closure_by_parts() -> str:
    """One recursive relation, with a rule for each part of the edges."""
    lines = [
        ".decl edge, path(from: number, to: number)",
        ".input edge",
        ".printsize path",
        "path(x, y) :- edge(x, y).",
    ]
    for part in range(RULES):
        lines += [
            f".decl edge{part}(from: number, to: number)",
            f"edge{part}(x, y) :- edge(x, y), x % {RULES} = {part}.",
            f"path(x, z) :- path(x, y), edge{part}(y, z).",
        ]
    return "\n".join(lines) + "\n"


def reach_by_states() -> str:
    """A cycle of recursive relations, of which on a chain only one changes in a round."""
    lines = [
        ".decl edge(from: number, to: number, weight: number)",
        ".decl source, reached(node: number)",
        ".input edge, source",
        ".printsize reached",
        "state0(x) :- source(x).",
    ]
    for state in range(RULES):
        lines += [
            f".decl state{state}(node: number)",
            f"state{(state + 1) % RULES}(y) :- state{state}(x), edge(x, y, _).",
            f"reached(x) :- state{state}(x).",
        ]
    return "\n".join(lines) + "\n"
