"""Threads, signals, functors and limits."""

import gc
import itertools
import os
import signal
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import draupnir
import pytest

ENDLESS = draupnir.Program(".decl n(x: number) .output n n(0). n(x + 1) :- n(x), x < 1000000000000.")
DOUBLE = ".functor f(x: number): number .decl r, s(x: number) .input r .output s s(@f(x)) :- r(x)."


@pytest.mark.parametrize("inputs", [{}, {"n": itertools.repeat(0)}])
def test_ctrl_c_from_a_thread_that_needs_the_gil_stops_a_run(inputs):
    started = threading.Event()
    threading.Thread(target=lambda: started.wait() and os.kill(os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        ENDLESS.eval(inputs, progress=lambda _: started.set(), timeout=60)


def test_a_timeout_or_the_callback_stops_a_run():
    with pytest.raises(TimeoutError, match="time limit"):
        ENDLESS.eval(timeout=0.02)

    def enough(progress):
        if progress.round > 0:
            raise LookupError(progress.phase, progress.relation)

    with pytest.raises(LookupError, match="'evaluating', 'n'"):
        ENDLESS.eval(progress=enough)


def test_threads_share_a_program_its_functor_and_a_budget():
    program, budget = draupnir.Program(DOUBLE, functors={"f": lambda x: 2 * x}), draupnir.Budget("64M")
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: program.eval({"r": range(n)}, budget=budget)["s"], range(0, 8000, 500)))
    assert [sum(x for (x,) in result) for result in results] == [n * (n - 1) for n in range(0, 8000, 500)]


def test_the_exception_of_a_functor_is_the_cause():
    with pytest.raises(draupnir.EvaluationError, match="x = 0") as caught:
        draupnir.eval(DOUBLE, {"r": [0, 1]}, functors={"f": lambda x: 1 // x})
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    with pytest.raises(draupnir.EvaluationError, match="declared type"):
        draupnir.eval(DOUBLE, {"r": [0]}, functors={"f": lambda x: None})


def test_the_text_has_its_settings(tmp_path):
    (tmp_path / "part.dl").write_text(".decl r(x: number) .output r")
    (tmp_path / "main.dl").write_text('#include "part.dl"\nr(MOST + 1).')
    options = {"macros": {"MOST": 2**31 - 1}, "word_size": 32, "sandbox": True}
    program = draupnir.Program.from_file(tmp_path / "main.dl", include_dirs=[tmp_path], **options)
    assert list(program.eval()["r"]) == [(-(2**31),)]
    with pytest.raises(draupnir.SandboxError, match=r"part\.dl"):
        draupnir.Program.from_file(tmp_path / "main.dl", **options)


def test_the_disk_has_a_limit():
    rows = (f"{n:0>500}" for n in itertools.count())
    with pytest.raises(draupnir.BudgetError, match="1 MiB"):
        draupnir.eval(".decl r(s: symbol) .output r", {"r": rows}, memory="32M", max_disk="1M")


def test_a_program_in_a_cycle_with_its_functor_is_collected():
    class Service:
        def __init__(self):
            self.program = draupnir.Program(DOUBLE, functors={"f": self.double})

        def double(self, x):
            return 2 * x

    service = Service()
    gc.collect()
    assert list(service.program.eval({"r": [2]})["s"]) == [(4,)]
    alive = weakref.ref(service)
    del service
    gc.collect()
    assert alive() is None


def test_a_functor_may_exit():
    with pytest.raises(SystemExit, match="3"):
        draupnir.eval(DOUBLE, {"r": [3]}, functors={"f": sys.exit})


def test_a_slow_generator_is_left_at_the_timeout():
    numbers = itertools.count()
    with pytest.raises(draupnir.TimeLimitError):
        ENDLESS.eval({"n": (time.sleep(0.02) or n for n in numbers)}, timeout=0.03)
    assert next(numbers) < 20


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_cannot_damage_the_results_of_its_parent():
    program, budget = draupnir.Program(".decl r(s: symbol) .input r .output r"), draupnir.Budget("32M")

    def texts(fill):
        return (f"{n:{fill}>500}" for n in range(100_000))

    result = program.eval({"r": texts("a")}, budget=budget)["r"]
    if (child := os.fork()) == 0:
        try:
            del result
            program.eval({"r": texts("b")}, budget=budget)
        finally:
            os._exit(0 if "forked" in str(sys.exception()) else 1)
    assert os.waitpid(child, 0)[1] == 0
    assert {text for (text,) in result} == set(texts("a"))
