"""Rows in and out."""

import dataclasses
import datetime
import pickle

import draupnir
import duckdb
import numpy
import pandas
import polars
import pyarrow
import pytest
from draupnir import Branch

pytestmark = pytest.mark.filterwarnings("error::draupnir.DraupnirWarning")

COPY = draupnir.Program(".decl r(name: symbol, n: number, x: float) .input r .output r")
ROWS = [("", -(2**63), 0.5), ("é\t😀\n", 2**63 - 1, float("inf"))]
COLUMNS = {"x": [row[2] for row in ROWS], "other": [None, 1], "n": [row[1] for row in ROWS], "name": ["", ROWS[1][0]]}


@dataclasses.dataclass
class Row:
    x: float
    n: int
    name: str


@pytest.mark.parametrize(
    "make",
    [
        lambda: ROWS,
        lambda: (list(row) for row in ROWS),
        lambda: [dict(zip(("x", "n", "name"), reversed(row), strict=True)) for row in ROWS],
        lambda: [Row(*reversed(row)) for row in ROWS],
        lambda: [(name, numpy.int64(n), numpy.float32(x)) for name, n, x in ROWS],
        lambda: pandas.DataFrame(COLUMNS, index=[7, 3]),
        lambda: polars.DataFrame(COLUMNS),
        lambda: pyarrow.table(COLUMNS),
        lambda: duckdb.from_arrow(pyarrow.table(COLUMNS)),
        lambda: COPY.eval({"r": ROWS})["r"],
    ],
)
def test_every_kind_of_input_gives_the_same_rows(make):
    assert list(COPY.eval({"r": make()}, sorted=True)["r"]) == ROWS


def test_files_are_read_by_path_or_from_a_folder(tmp_path):
    (tmp_path / "r.csv").write_text("n,name,x\n1,a,2\n")
    for result in (
        COPY.eval({"r": tmp_path / "r.csv"}),
        COPY.eval({"r": f"{tmp_path}/*"}),
        COPY.eval(fact_dir=tmp_path),
    ):
        assert list(result["r"]) == [("a", 1, 2.0)]


def test_every_library_takes_a_result_any_number_of_times():
    r = COPY.eval({"r": ROWS}, sorted=True)["r"]
    assert [tuple(row.values()) for row in pyarrow.table(r).to_pylist()] == ROWS
    assert list(pandas.DataFrame.from_arrow(r).itertuples(index=False)) == ROWS
    assert polars.DataFrame(r).rows() == ROWS
    assert duckdb.sql("SELECT * FROM r ORDER BY n").fetchall() == ROWS
    assert pyarrow.table(r.lookup("absent")).schema.names == list(r.columns) == ["name", "n", "x"]


def test_records_branches_bytes_and_dates():
    rules = ".type P = [a: unsigned, p: P] .type T = A {} | B { s: symbol, p: P } .decl r(s: symbol, t: T) .output r"
    rows = [("2024-02-29", Branch("A")), (b"\xff", Branch("B", ("a, b", (2**64 - 1, (0, None)))))]
    r = draupnir.eval(rules, {"r": [(datetime.date(2024, 2, 29), Branch("A")), rows[1]]}, sorted=True)["r"]
    assert list(r) == rows
    assert list(r.lookup(t=rows[1][1])) == rows[1:]
    with pytest.raises(pyarrow.ArrowException, match="not UTF-8"):
        pyarrow.table(r)


def test_rows_are_found_by_key():
    r = draupnir.eval(".decl r(a: number, b: number) .output r", {"r": numpy.array([[1, 2], [1, 3], [2, 3]])})["r"]
    assert [len(it) for it in (r, r.lookup(1), r.lookup(b=3), r.lookup(1, b=3), r.lookup(1, a=2))] == [3, 2, 2, 1, 0]
    assert (1, 2) in r and (2, 2) not in r
    with pytest.raises(draupnir.DataError, match="no column `c`"):
        r.lookup(c=1)
    assert not any(row in r for row in [(1,), ("a", 2), (None, 2), (object(), 2), (1.5, 2), 1, None])


def looped():
    row = []
    row.append(row)
    return [row]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([*ROWS, ("a", None, 1)], "row 3.*null"),
        ([("a", 2**70, 1)], "1180591620717411303424"),
        ([("a", 1)], "3 fields"),
        ([("a", object(), 1)], "row 1.*`object`"),
        (looped(), "nested"),
        (pandas.DataFrame({"name": ["a", "b"], "n": [1, None], "x": [1, 2]}), "row 2.*null"),
        (polars.DataFrame({"name": ["a"], "n": [1], "y": [1], "z": [1]}), "`x`"),
    ],
)
def test_bad_rows_are_named(rows, message):
    with pytest.raises(draupnir.DataError, match=message):
        COPY.eval({"r": rows})


def test_what_an_iterator_raises_is_passed_on():
    with pytest.raises(ZeroDivisionError):
        COPY.eval({"r": (("a", 1 // n, 0) for n in range(20_000, -1, -1))})


def test_an_error_has_its_place_and_can_be_pickled():
    with pytest.raises(draupnir.ProgramError, match="did you mean `edge`") as caught:
        draupnir.Program(".decl edge(a: number)\nedeg(1).", name="p.dl")
    (found,) = (it for it in pickle.loads(pickle.dumps(caught.value)).diagnostics if it.is_error)
    assert (found.file, found.line, found.column, found.end_column) == ("p.dl", 2, 1, 5)


def test_doubts_are_warnings_at_the_call():
    with pytest.warns(draupnir.DraupnirWarning, match="order") as caught:
        COPY.eval({"r": pyarrow.table({"a": ["a"], "b": [1], "c": [2.0]})})
    assert caught[0].filename == __file__
    with pytest.warns(draupnir.DraupnirWarning, match="`r` has no rules"):
        draupnir.eval(".decl r(a: number) .output r")


@pytest.mark.parametrize(
    ("inputs", "options", "error"),
    [
        ({"r": {"n": [1]}}, {}, TypeError),
        ({"r": 5}, {}, TypeError),
        ([ROWS], {}, TypeError),
        ({"rr": ROWS}, {}, draupnir.OptionError),
        ({}, {}, FileNotFoundError),
        ({"r": ROWS}, {"memroy": 1}, TypeError),
        ({"r": ROWS}, {"memory": "lots"}, draupnir.OptionError),
        ({"r": ROWS}, {"memory": 1000}, draupnir.OptionError),
        ({"r": ROWS}, {"threads": -1}, draupnir.OptionError),
        ({"r": ROWS}, {"timeout": float("nan")}, draupnir.OptionError),
    ],
)
def test_a_wrong_call_is_refused(inputs, options, error):
    with pytest.raises(error):
        COPY.eval(inputs, **options)


@pytest.mark.parametrize("option", ["threads", "timeout", "temp_dir", "budget", "progress", "sorted", "functors"])
def test_an_option_of_the_wrong_type_is_named(option):
    with pytest.raises(TypeError, match=f"`{option}` must be .*, not `list`"):
        draupnir.eval(".decl r() .output r r().", **{option: [1]})


def test_an_unknown_option_has_a_hint():
    with pytest.raises(TypeError, match="did you mean 'memory'"):
        COPY.eval(memroy=1)
    with pytest.raises(TypeError, match="rename or select"):
        COPY.eval(columns=["name"])


def test_sizes_come_with_the_results():
    results = draupnir.eval(".decl r, s(x: number) .printsize r .output s r(1). r(2). s(3).")
    assert (results.sizes, list(results), 3 in results["s"]) == ({"r": 2}, ["s"], True)


@pytest.mark.parametrize("make", [pandas.DataFrame, polars.DataFrame, pyarrow.Table.from_pylist, list])
def test_an_unread_field_does_not_merge_rows_under_a_sum(make):
    rules = ".decl pay(amount: number) .input pay .decl total(n: number) .output total total(sum(v)) :- pay(v)."
    with pytest.raises(draupnir.DataError, match="`id`"):
        draupnir.Program(rules).eval({"pay": make([{"id": 1, "amount": 10}, {"id": 2, "amount": 10}])})
    results = draupnir.Program(rules).eval({"pay": make([{"id": 1, "amount": 10}, {"id": 2, "amount": 5}])})
    assert list(results["total"]) == [(15,)]
