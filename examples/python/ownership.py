"""Finds who is behind each company, from a data frame of shareholdings.

python examples/python/ownership.py [holdings.csv]

The file has the columns owner, company and percent.
"""

import sys

import draupnir
import pandas as pd  # type: ignore[import-untyped]

RULES = """
.decl holds(owner: symbol, company: symbol, percent: float)
.input holds

.decl person(name: symbol)
person(p) :- holds(p, _, _), !holds(_, p, _).

// A chain of holdings multiplies their shares. Companies may hold each other, so it ends where it has faded.
.decl chain(person: symbol, company: symbol, percent: float, route: symbol)
chain(p, c, x, cat(p, " > ", c)) :- person(p), holds(p, c, x).
chain(p, c, x * y / 100, cat(route, " > ", c)) :- chain(p, b, x, route), holds(b, c, y), x * y / 100 >= 0.01.

.decl stake(person: symbol, company: symbol, percent: float)
stake(p, c, sum(x)) :- chain(p, c, x, _route).

// Whoever has more than a quarter is a beneficial owner. The chain that gives the most is shown.
.decl beneficial_owner(company: symbol, person: symbol, percent: float, main_chain: symbol)
.output beneficial_owner
beneficial_owner(c, p, total, route) :-
    stake(p, c, total), total > 25, most = max x : { chain(p, c, x, _) }, chain(p, c, most, route).
"""

# A made-up register.
HOLDINGS = pd.DataFrame(
    [
        ("Family trust", "Alder Holding", 80),
        ("Pension fund", "Alder Holding", 20),
        ("Alder Holding", "Birch Capital", 50),
        ("Pension fund", "Birch Capital", 50),
        ("Alder Holding", "Cedar Shipping", 20),
        ("Birch Capital", "Cedar Shipping", 30),
        ("Founder", "Cedar Shipping", 50),
    ],
    columns=["owner", "company", "percent"],
)


def beneficial_owners(holdings: pd.DataFrame) -> pd.DataFrame:
    results = draupnir.eval(RULES, {"holds": holdings}, sorted=True, timeout=60)
    return pd.DataFrame.from_arrow(results["beneficial_owner"])


if __name__ == "__main__":
    print(beneficial_owners(pd.read_csv(sys.argv[1]) if len(sys.argv) > 1 else HOLDINGS).to_string(index=False))
