"""Functions that are declared with `.fun`, and functors that do I/O."""

import os
import signal
import threading
from pathlib import Path

import draupnir
import pytest

CLICKS = Path(__file__).parents[2] / "examples/clicks/clicks.dl"
SCORES = """
.functor points(word: symbol): number
.fun score(text: symbol): number {
  var total = 0;
  for word in split(text, " ") { total += @points(word); }
  total
}
.decl line(text: symbol) .input line
"""
SCORED = ".decl scored(n: number) .output scored scored(@score(text)) :- line(text)."
ENDLESS = """
.fun odd_to_zero(start: number): number {
  var n = start;
  while n != 0 { n += 2; }
  n
}
.decl odd, zero(n: number) .output zero
odd(1).
zero(@odd_to_zero(n)) :- odd(n).
"""


def test_a_function_reads_each_group_in_order():
    pages = {"ada": ["start", "hats", "buy", "start", "buy"], "ben": ["buy", "start"]}
    clicks = [(user, page, time) for user in pages for time, page in enumerate(pages[user])]
    results = draupnir.Program.from_file(CLICKS).eval({"click": reversed(clicks)})
    assert sorted(results["trip"]) == [("ada", 1), ("ada", 2)]
    assert list(results["mean_clicks"]) == [("ada", 1.5)]


def test_a_function_calls_a_functor():
    results = draupnir.eval(SCORES + SCORED, {"line": ["a few words", "one"]}, functors={"points": len})
    assert sorted(results["scored"]) == [(3,), (9,)]


def test_the_exception_of_a_functor_is_the_cause_through_a_function():
    with pytest.raises(draupnir.EvaluationError) as caught:
        draupnir.eval(SCORES + SCORED, {"line": ["known other"]}, functors={"points": {"known": 1}.__getitem__})
    assert isinstance(caught.value.__cause__, KeyError)


@pytest.mark.parametrize("names", ["points", ["points"], {"points"}])
def test_io_is_refused_with_the_chain_of_calls(names):
    with pytest.raises(draupnir.ProgramError, match="`@score` calls `@points`"):
        draupnir.Program(SCORES + SCORED, functors={"points": len}, io_functors=names)


def test_io_that_no_rule_reaches_is_accepted():
    results = draupnir.eval(SCORES + ".output line", {"line": ["a"]}, functors={"points": len}, io_functors=["points"])
    assert list(results["line"]) == [("a",)]


def test_a_database_that_is_opened_knows_what_does_io(tmp_path):
    functors = {"points": len}
    draupnir.Database.create(tmp_path, draupnir.Program(SCORES + ".output line", functors=functors), {"line": ["a"]})
    with pytest.raises(draupnir.ProgramError, match="`@score` calls `@points`"):
        draupnir.Database(tmp_path, functors=functors, io_functors=["points"]).extend(SCORED)


@pytest.mark.parametrize(
    ("names", "error", "message"),
    [(["pints"], draupnir.OptionError, "`pints`"), ([len], TypeError, "must hold names"), (1, TypeError, "not `int`")],
)
def test_io_functors_must_name_functors(names, error, message):
    with pytest.raises(error, match=message):
        draupnir.Program(SCORES + SCORED, functors={"points": len}, io_functors=names)


def test_a_timeout_ends_an_endless_loop():
    with pytest.raises(draupnir.TimeLimitError):
        draupnir.eval(ENDLESS, timeout=0.5)


def test_ctrl_c_ends_an_endless_loop():
    # The functor says when the loop is about to be entered.
    entered = threading.Event()
    rules = ".functor entering(n: number): number" + ENDLESS.replace("= start;", "= @entering(start);")
    program = draupnir.Program(rules, functors={"entering": lambda n: entered.set() or n})
    threading.Thread(target=lambda: entered.wait(60) and os.kill(os.getpid(), signal.SIGINT), daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        program.eval(timeout=60)
