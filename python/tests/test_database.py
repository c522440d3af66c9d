"""Stored programs."""

import json
import signal
import sys
import warnings
from pathlib import Path

import draupnir
import polars
import pytest

CLOSURE = """
.decl edge, path(a: number, b: number) .input edge .output path
path(a, b) :- edge(a, b).
path(a, c) :- path(a, b), edge(b, c).
"""


@pytest.fixture
def database(tmp_path):
    draupnir.Database.create(tmp_path, CLOSURE, {"edge": [(1, 2), (2, 3)]})
    return draupnir.Database(tmp_path, memory="64M")


def test_an_update_gives_its_changes_and_leaves_a_snapshot_alone(database):
    before = database.snapshot()
    changes = database.update(insert={"edge": polars.DataFrame({"b": [4], "a": [3]})}, delete={"edge": [(1, 2)]})
    assert sorted(changes.inserted["path"]) == [(2, 4), (3, 4)]
    assert sorted(changes.deleted["path"]) == [(1, 2), (1, 3)]
    assert sorted(before["path"]) == [(1, 2), (1, 3), (2, 3)]
    assert sorted(database.query("path(x, 4), !edge(x, 4)")) == [(2,)]
    assert list(before) == ["edge", "path"] and "pth" not in before


def test_a_block_commits_unless_it_raises(database):
    with pytest.raises(draupnir.DataError), database.transaction() as transaction:
        transaction.insert({"edge": [(3, 4)]})
        transaction.insert({"edge": [(3, "four")]})
    with database.transaction() as transaction:
        transaction.insert({"edge": [(7, 8)]})
        with pytest.raises(draupnir.LockedError):
            database.transaction()
    assert list(transaction.changes.inserted["path"]) == [(7, 8)]
    assert sorted(database.snapshot()["edge"]) == [(1, 2), (2, 3), (7, 8)]
    with pytest.raises(draupnir.Error, match="has ended"):
        transaction.insert({"edge": []})


def test_a_proof_has_steps_text_and_json(database):
    proof = database.why("path(1, 3)")
    assert [(step.depth, step.kind, step.relation, step.row, step.line) for step in proof.steps] == [
        (0, "derived", "path", [1, 3], 4),
        (1, "derived", "path", [1, 2], 3),
        (2, "input", "edge", [1, 2], None),
        (1, "input", "edge", [2, 3], None),
    ]
    assert "<rules>:4" in str(proof) and len(json.loads(proof.json)["premises"]) == 2
    with pytest.raises(draupnir.NoProofError):
        database.why("path(3, 1)")


def test_a_missing_fact_has_the_literal_that_fails(database):
    with pytest.raises(draupnir.NoProofError, match=r"`path\(2, 1\)` does not hold") as raised:
        database.why("path(2, 1)")
    steps = raised.value.why_not.steps
    assert [step.kind for step in steps] == ["missing", "attempt", "failed", "attempt", "satisfied", "failed"]
    assert (steps[-1].row, steps[-1].values) == ([3, 1], {"a": 2, "b": 3, "c": 1})
    assert steps[-1].reason.startswith("no row matches")
    with pytest.raises(draupnir.NoProofError) as raised:
        database.why("path(x, x)")
    assert raised.value.why_not is None


def test_a_printed_row_is_proved_to_a_depth(database):
    for row in ["1\t3", b"1\t3\n"]:
        assert [step.kind for step in database.why("path", row, depth=1).steps] == ["derived", "cut", "input"]
    with pytest.raises(draupnir.DataError, match="has 1 value"):
        database.why("path", "1")
    with pytest.raises(ValueError, match="0 or more"):
        database.why("path(1, 3)", depth=-1)


def test_a_rule_is_replaced_and_removed(database):
    base, step = database.rules()
    assert (base.text, base.heads, base.file, base.line) == ("path(a, b) :- edge(a, b).", ("path",), "<rules>", 3)
    with pytest.raises(draupnir.ProgramError, match="`c`"):
        database.replace_rule(base, "path(a, c) :- edge(a, _).")
    database.replace_rule(base, "path(a, a) :- edge(a, _).")
    assert sorted(database.query("path(1, _)")) == [(1, 1), (1, 2), (1, 3)]
    with pytest.raises(draupnir.OptionError, match="has been edited"):
        database.remove_rule(step)
    database.remove_rule(database.rules()[1])
    assert sorted(database.query("path(_, _)")) == [(1, 1), (2, 2)]


def test_functors_are_given_again_when_it_is_opened(tmp_path):
    rules = ".functor twice(x: number): number .decl n, m(x: number) .input n .output m m(@twice(x)) :- n(x)."
    functors = {"twice": lambda x: 2 * x}
    draupnir.Database.create(tmp_path, draupnir.Program(rules, functors=functors), {"n": [1]})
    assert list(draupnir.Database(tmp_path, functors=functors).update(insert={"n": [4]}).inserted["m"]) == [(8,)]


def test_ctrl_c_stops_one_call(database):
    snapshot = database.snapshot()
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    with pytest.raises(KeyboardInterrupt):
        snapshot.query("x = range(0, 1000000000000000), x * x = 2")
    signal.signal(signal.SIGALRM, previous)
    assert len(snapshot.query("path(1, _)")) == 2


def test_rules_are_added_and_damage_is_found(database, tmp_path):
    database.extend(".decl far(b: number) far(b) :- path(a, b), !edge(a, b).")
    database.compact()
    database.verify()
    assert list(database.query("far(x)")) == [(3,)]
    file = tmp_path / "draupnir.db"
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(draupnir.FileError, match="damaged"):
        database.verify()


def test_updates_are_discarded_only_on_request(database: draupnir.Database, tmp_path: Path) -> None:
    database.update(insert={"edge": [(7, 8)]})
    with pytest.raises(draupnir.FileError, match="replace=True") as raised:
        draupnir.Database.create(tmp_path, CLOSURE, {"edge": []})
    assert not raised.value.committed and len(database.query("edge(7, 8)")) == 1
    assert len(draupnir.Database.create(tmp_path, CLOSURE, {"edge": []}, replace=True).query("edge(_, _)")) == 0


@pytest.mark.parametrize("late", [ValueError, KeyboardInterrupt])
def test_what_is_raised_after_a_commit_does_not_pass_for_its_failure(
    database: draupnir.Database, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, late: type[BaseException]
) -> None:
    def progress(progress: draupnir.Progress) -> None:
        if progress.phase == "ended" and len(database.query("edge(7, 8)")) == 1:
            raise late

    ignored: list[sys.UnraisableHookArgs] = []
    monkeypatch.setattr(sys, "unraisablehook", ignored.append)
    transaction = draupnir.Database(tmp_path, progress=progress).transaction()
    transaction.insert({"edge": [(7, 8)]})
    if late is KeyboardInterrupt:
        with pytest.raises(KeyboardInterrupt, match="the commit stands"):
            transaction.commit()
    else:
        transaction.commit()
        assert [it.exc_type for it in ignored] == [ValueError]
    assert list(transaction.changes.inserted["path"]) == [(7, 8)]


def test_a_warning_does_not_fail_a_commit_that_stands(tmp_path: Path) -> None:
    rules = '.pragma "souffle" .decl s, t(x: symbol) .input s .output t t(x) :- s(x), !match(x, "a").'
    database = draupnir.Database.create(tmp_path, rules, {"s": []})
    with warnings.catch_warnings(record=True, action="error") as shown:
        database.update(insert={"s": ["("]})
    assert len(shown) == 1 and list(database.query("s(x)")) == [("(",)]
