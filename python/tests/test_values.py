"""A value means the same as an object and in a table."""

import datetime
import decimal
import enum
import pathlib
import uuid

import draupnir
import numpy
import pandas
import pyarrow
import pytest
from draupnir import Branch


def read(rows, kind="symbol"):
    return [value for (value,) in draupnir.eval(f".decl r(x: {kind}) .output r", {"r": rows}, sorted=True)["r"]]


OSLO = datetime.timezone(datetime.timedelta(hours=1))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (datetime.datetime(2020, 1, 2, 3, 4, 5), "2020-01-02 03:04:05"),
        (datetime.datetime(2020, 1, 2, 3, 4, 5, 120_000), "2020-01-02 03:04:05.120"),
        (datetime.datetime(2020, 1, 2, 0, 4, 5, 7, OSLO), "2020-01-01 23:04:05.000007+00"),
        (datetime.date(2020, 1, 2), "2020-01-02"),
        (datetime.time(3, 4, 5, 500_000), "03:04:05.500"),
        (pandas.Timestamp("2020-01-02 03:04:05.000000006"), "2020-01-02 03:04:05.000000006"),
        (numpy.datetime64("2020-01-02T03:04:05", "ns"), "2020-01-02 03:04:05"),
        (numpy.datetime64("2020-01-02", "D"), "2020-01-02"),
        (decimal.Decimal("1.50"), "1.50"),
        (uuid.UUID(int=255), "00000000-0000-0000-0000-0000000000ff"),
        (bytearray(b"ab"), "ab"),
    ],
)
def test_a_value_has_one_text(value, text):
    is_numpy = isinstance(value, numpy.generic | pandas.Timestamp)
    column = pyarrow.array(numpy.array([getattr(value, "asm8", value)]) if is_numpy else [value])
    assert read([value]) == read(pyarrow.table({"x": column})) == read(iter(column)) == [text]


def test_times_in_arrays_are_no_numbers():
    times = numpy.array(["2020-01-02"], "datetime64[ns]")
    for rows in (times, times.reshape(1, 1), times.astype([("x", "datetime64[ns]")]), times.astype("datetime64[h]")):
        assert read(rows) == ["2020-01-02 00:00:00"]
        with pytest.raises(draupnir.DataError, match="2020-01-02"):
            read(rows, "number")


@pytest.mark.parametrize(
    "rows",
    [
        [float("nan")],
        [numpy.float32("nan")],
        [pandas.NaT],
        [pandas.NA],
        [numpy.datetime64("NaT", "ns")],
        [decimal.Decimal("nan")],
        pyarrow.table({"x": [float("nan")]}),
    ],
)
def test_what_is_missing_is_no_symbol(rows):
    with pytest.raises(draupnir.DataError, match="is null"):
        read(rows)


@pytest.mark.parametrize("kind", ["number", "symbol"])
def test_periods_and_durations_are_refused(kind):
    periods = pandas.period_range("2020-01", periods=2, freq="M")
    for rows in (pandas.DataFrame({"x": periods}), pandas.Series(periods), list(periods)):
        with pytest.raises(draupnir.DataError, match=r"(?i)period"):
            read(rows, kind)
    for value in (numpy.timedelta64(1, "ns"), pandas.Timedelta(1), datetime.timedelta(1)):
        with pytest.raises(draupnir.DataError, match=r"(?i)timedelta"):
            read([value], kind)


def test_decimals_enums_and_paths():
    assert read([decimal.Decimal("3.000"), decimal.Decimal("1E+2")], "number") == [3, 100]
    assert read([decimal.Decimal("1.500")], "float") == [1.5]
    with pytest.raises(draupnir.DataError, match=r'"1\.5"'):
        read([decimal.Decimal("1.500")], "number")
    assert read([enum.Enum("Colour", "RED").RED, pathlib.Path("a/b")]) == ["RED", "a/b"]


def test_a_bare_branch_is_a_row():
    branches = [Branch("A"), Branch("x", (1,))]
    r = draupnir.eval(".type T = A {} | x { n: number } .decl r(x: T) .output r", {"r": branches})["r"]
    assert sorted(r) == [(branch,) for branch in branches]
    assert branches[1] in r and Branch("x", (2,)) not in r
