"""A Datalog engine that runs in parallel, inside a memory budget.

>>> import draupnir
>>> rules = '''
...     .decl edge, path(a: number, b: number) .output path
...     path(a, b) :- edge(a, b).
...     path(a, c) :- path(a, b), edge(b, c).
... '''
>>> sorted(draupnir.eval(rules, {"edge": [(1, 2), (2, 3)]})["path"])
[(1, 2), (1, 3), (2, 3)]
"""

from ._database import Changes, Database, Proof, Rule, Snapshot, Step, Transaction
from ._errors import (
    BudgetError,
    DataError,
    Diagnostic,
    DraupnirWarning,
    Error,
    EvaluationError,
    FileError,
    LockedError,
    MissingFileError,
    NoProofError,
    OptionError,
    ProgramError,
    SandboxError,
    TimeLimitError,
    UnsyncedError,
)
from ._native import Budget, Relation, __version__
from ._program import Inputs, Program, Results
from ._program import eval as eval
from ._values import Branch, Progress

# `eval` is left out, so that `import *` does not hide Python's own.
__all__ = [
    "Branch",
    "Budget",
    "BudgetError",
    "Changes",
    "DataError",
    "Database",
    "Diagnostic",
    "DraupnirWarning",
    "Error",
    "EvaluationError",
    "FileError",
    "Inputs",
    "LockedError",
    "MissingFileError",
    "NoProofError",
    "OptionError",
    "Program",
    "ProgramError",
    "Progress",
    "Proof",
    "Relation",
    "Results",
    "Rule",
    "SandboxError",
    "Snapshot",
    "Step",
    "TimeLimitError",
    "Transaction",
    "UnsyncedError",
    "__version__",
]
