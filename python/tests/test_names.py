"""What has the name of a column is matched by names, and never by place."""

import collections
import dataclasses
from typing import ClassVar

import draupnir
import numpy
import pandas
import polars
import pyarrow
import pytest

PAIR = draupnir.Program(".decl r(a: number, b: number) .input r .output r")
RECORD = draupnir.Program(".type P = [a: number, b: number] .decl r(p: P) .input r .output r")

ROWS = {
    "dict": lambda fields: fields,
    "ordered dict": collections.OrderedDict,
    "dataclass": lambda fields: dataclasses.make_dataclass("Row", fields)(**fields),
    "named tuple": lambda fields: collections.namedtuple("Row", fields)(**fields),
    "structured": lambda fields: numpy.array([tuple(fields.values())], [(name, "i8") for name in fields])[0],
    "series": pandas.Series,
}
TABLES = {"pandas": pandas.DataFrame, "polars": polars.DataFrame, "pyarrow": pyarrow.Table.from_pylist}
CASES = {
    **{name: (PAIR, lambda fields, row=row: [row(fields)]) for name, row in ROWS.items()},
    **{f"record of {name}": (RECORD, lambda fields, row=row: [(row(fields),)]) for name, row in ROWS.items()},
    **{name: (PAIR, lambda fields, table=table: table([fields])) for name, table in TABLES.items()},
    **{f"struct of {name}": (RECORD, lambda fields, it=it: it([{"p": fields}])) for name, it in TABLES.items()},
}


@pytest.mark.parametrize(("program", "make"), CASES.values(), ids=CASES)
def test_names_match_or_are_an_error(program, make):
    assert list(program.eval({"r": make({"b": 2, "a": 1})})["r"]) == [(1, 2) if program is PAIR else ((1, 2),)]
    with pytest.raises(draupnir.DataError, match='no field is named `b`; the names are "a", "c"'):
        program.eval({"r": make({"a": 1, "c": 2})})


def test_an_index_is_a_column_only_by_its_name():
    frame = pandas.DataFrame({"a": [1, 2, 3]}, index=[9, 5, 7])
    with pytest.raises(draupnir.DataError, match="only 1 of 2 fields"):
        PAIR.eval({"r": frame.rename(columns={"a": "0"})})
    for unfit in (frame, frame.rename_axis("id")):
        with pytest.raises(draupnir.DataError, match="no field is named"):
            PAIR.eval({"r": unfit})
    assert sorted(PAIR.eval({"r": frame.rename_axis("b")})["r"]) == [(1, 9), (2, 5), (3, 7)]


def test_names_that_only_count_are_places():
    frame = pandas.DataFrame([(1, 2), (3, 4), (5, 6)], index=[9, 5, 7])
    for rows in (frame, polars.DataFrame(frame.to_numpy()), (row for _, row in frame.iterrows())):
        assert sorted(PAIR.eval({"r": rows})["r"]) == [(1, 2), (3, 4), (5, 6)]


def test_a_class_variable_is_no_field():
    @dataclasses.dataclass
    class Row:
        a: int
        b: int
        registry: ClassVar[object] = object()

    assert list(PAIR.eval({"r": [Row(1, 2)]})["r"]) == [(1, 2)]
