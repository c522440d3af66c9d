"""Stored programs: updates, queries and proofs."""

import json
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self, Unpack

from . import _native
from ._errors import Diagnostic, DraupnirWarning, NoProofError
from ._native import Relation
from ._program import Inputs, Path, Program, RunOptions, _compile, _keywords, _settings, _sources, _text, _warn


def _after_commit(found: Iterable[Diagnostic], late: BaseException | None) -> None:
    """Shows the warnings of a commit that stands, and raises nothing but a `KeyboardInterrupt` or the like."""
    for diagnostic in found:
        try:
            _warn([diagnostic], 4)
        except DraupnirWarning as warning:
            warnings.showwarning(warning, DraupnirWarning, diagnostic.file or "<rules>", diagnostic.line or 0)
    if late is not None:
        late.add_note("the commit stands")
        raise late


@dataclass(frozen=True, kw_only=True)
class Changes:
    """The net change that a commit has made to the `.output` relations. Each dict has only those that have rows."""

    inserted: dict[str, Relation]
    deleted: dict[str, Relation]


@dataclass(frozen=True, kw_only=True)
class Step:
    """One line of a proof. It is a premise of the nearest step before it that is less deep."""

    depth: int
    kind: str
    text: str
    relation: str | None
    row: list[Any] | None
    reason: str | None
    values: dict[str, Any] | None
    rule: str | None
    file: str | None
    line: int | None


@dataclass(frozen=True, kw_only=True)
class Proof:
    """Why a fact holds or does not: its steps from the root on, and the whole tree as text and as JSON."""

    steps: tuple[Step, ...]
    text: str = field(repr=False)
    json: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, kw_only=True)
class Rule:
    """A rule of a stored program, after preprocessing. One in a component stands for its copies in all instances."""

    text: str
    heads: tuple[str, ...]
    file: str
    line: int
    _rule: _native.Rule = field(repr=False, compare=False)


class Snapshot(Mapping[str, Relation]):
    """One committed state of a database: every declared relation, by name. Later commits do not change it."""

    def __init__(self, snapshot: _native.Snapshot) -> None:
        self._snapshot = snapshot
        self._names = dict(snapshot.declarations())

    def __getitem__(self, name: str) -> Relation:
        if name not in self._names:
            raise KeyError(name)
        return self._snapshot.relation(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def query(self, text: str) -> Relation:
        """The rows that match an atom such as "path(1, y)", or the values of the variables of a conjunction."""
        return self._snapshot.query(text)

    def rules(self) -> list[Rule]:
        """The rules of the program, in the order of its text."""
        return [
            Rule(text=text, heads=tuple(heads), file=file, line=line, _rule=rule)
            for rule, text, heads, file, line in self._snapshot.rules()
        ]

    def why(self, fact: str, row: str | bytes | None = None, *, depth: int | None = None) -> Proof:
        """A proof of a fact such as "path(1, 9)", or of a relation's row as the command `query` prints it.

        Steps below `depth` are left out. If the fact does not hold, it raises a `NoProofError` that says why not.
        """
        if depth is not None and depth < 0:
            raise ValueError(f"the depth of a proof is 0 or more, not {depth}")
        line = row.encode(errors="surrogateescape") if isinstance(row, str) else row
        text, tree, steps = self._snapshot.why(fact, line, depth)
        made = (
            Step(**step | {key: step[key] and json.loads(step[key]) for key in ("row", "values")}) for step in steps
        )
        proof = Proof(steps=tuple(made), text=text, json=tree)
        if proof.steps[0].kind == "missing":
            error = NoProofError(f"error: `{proof.steps[0].text}` does not hold")
            error.why_not = proof
            error.add_note(text)
            raise error
        return proof


class Transaction:
    """Insertions and deletions that take effect together. A `with` block commits it, unless an exception leaves it."""

    changes: Changes
    """What its commit has changed."""

    def __init__(self, transaction: _native.Transaction) -> None:
        self._transaction = transaction
        self._has_ended = False

    def insert(self, rows: Inputs) -> None:
        """Adds the rows of some relations, which are given as those of `Program.eval` are."""
        self._transaction.edit(True, _sources(rows))

    def delete(self, rows: Inputs) -> None:
        """Takes such rows away. Of several calls that name one row, the last counts."""
        self._transaction.edit(False, _sources(rows))

    def commit(self) -> Changes:
        """Brings all relations up to date, and returns when that is durable.

        After an exception the database is as it was, unless that is an `UnsyncedError`. A `KeyboardInterrupt` that
        comes too late to stop the commit has the note "the commit stands", and `changes` is then set.
        """
        self._has_ended = True
        inserted, deleted, aftermath = self._transaction.commit()
        self.changes = Changes(inserted={it.name: it for it in inserted}, deleted={it.name: it for it in deleted})
        _after_commit(*aftermath)
        return self.changes

    def abort(self) -> None:
        """Ends it with no effect."""
        self._has_ended = True
        self._transaction.abort()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, raised: type[BaseException] | None, *_: object) -> None:
        if raised is None and not self._has_ended:
            self.commit()
        self.abort()


class Database:
    """A program and all its relations, in a folder. Any number of threads and processes may read it while one writes.

    The options are those of `Program.eval`. The memory is for all calls together, and the timeout for each.
    """

    def __init__(
        self,
        folder: Path,
        *,
        functors: Mapping[str, Callable[..., object]] | None = None,
        io_functors: Iterable[str] | None = None,
        sandbox: bool | None = None,
        **options: Unpack[RunOptions],
    ) -> None:
        """Opens the database in a folder.

        A database of an earlier release is brought up to date, with a warning if rows change.
        """
        settings = _settings({"functors": functors, "io_functors": io_functors, "sandbox": sandbox})
        self._database, found = _native.Database.open(folder, settings, _keywords(options))
        _after_commit(found, None)

    @classmethod
    def create(
        cls,
        folder: Path,
        program: Program | str,
        inputs: Inputs | None = None,
        *,
        replace: bool = False,
        **options: Unpack[RunOptions],
    ) -> Self:
        """Evaluates a program and stores it in a folder, which must be missing, empty or a database.

        A database that has had updates is replaced only with `replace=True`.
        """
        compiled = program._compiled if isinstance(program, Program) else _compile("<rules>", _text(program), {})
        database = cls.__new__(cls)
        database._database, aftermath = _native.Database.create(
            folder, compiled, _sources(inputs), replace, _keywords(options)
        )
        _after_commit(*aftermath)
        return database

    def snapshot(self) -> Snapshot:
        """The latest committed state, of this process or another."""
        return Snapshot(self._database.snapshot())

    def query(self, text: str) -> Relation:
        """`Snapshot.query` of the latest state."""
        return self._database.snapshot().query(text)

    def why(self, fact: str, row: str | bytes | None = None, *, depth: int | None = None) -> Proof:
        """`Snapshot.why` of the latest state."""
        return self.snapshot().why(fact, row, depth=depth)

    def rules(self) -> list[Rule]:
        """`Snapshot.rules` of the latest state."""
        return self.snapshot().rules()

    def transaction(self) -> Transaction:
        """Starts the one transaction that it can have at a time. It raises `LockedError` after waiting a second."""
        return Transaction(self._database.transaction())

    def update(self, *, insert: Inputs | None = None, delete: Inputs | None = None) -> Changes:
        """One transaction of some deletions and then some insertions."""
        with self.transaction() as transaction:
            transaction.delete(delete or {})
            transaction.insert(insert or {})
            return transaction.commit()

    def extend(self, rules: str) -> None:
        """Adds some text to the program, and computes the relations that it changes."""
        _after_commit(*self._database.extend(_text(rules)))

    def replace_rule(self, rule: Rule, rules: str) -> None:
        """Puts one or more rules in the place of one that `rules()` has listed, and computes what that changes.

        It raises `OptionError` if an edit has since changed or moved that rule.
        """
        _after_commit(*self._database.replace_rule(rule._rule, _text(rules)))

    def remove_rule(self, rule: Rule) -> None:
        """Takes a rule out of the program. It is otherwise as `replace_rule`."""
        _after_commit(*self._database.replace_rule(rule._rule, ""))

    def compact(self) -> None:
        """Frees the space that the latest state does not need, as commits do by themselves in time."""
        self._database.compact()

    def verify(self) -> None:
        """Checks all of the latest state against its checksums, and raises a `FileError` that names any damage."""
        self._database.verify()
