"""Inputs that come through the Arrow stream interface."""

import draupnir
import duckdb
import pandas
import polars
import pyarrow
import pytest

ONE = draupnir.Program(".decl r(x: number) .input r .output r")


def read(rows):
    return sorted(x for (x,) in ONE.eval({"r": rows})["r"])


def test_a_null_row_is_an_error():
    structs = pyarrow.array([{"x": 1}, None, {"x": 3}, {"x": 4}])
    for rows in (pyarrow.chunked_array([structs[2:], structs]), polars.Series([{"x": 1}] * 3 + [None])):
        with pytest.raises(draupnir.DataError, match="row 4 is null"):
            read(rows)
    assert read(pyarrow.chunked_array([structs[2:]])) == [3, 4]


def test_a_single_column_gives_bare_values():
    for rows in (pandas.Series([1, 2], name="id"), polars.Series("id", [1, 2]), pyarrow.chunked_array([[1], [2]])):
        assert read(rows) == [1, 2]
        with pytest.raises(draupnir.DataError, match="only 1 of 2 fields"):
            draupnir.eval(".decl r(a: number, b: number) .output r", {"r": rows})


def test_a_lazy_frame_is_to_be_collected():
    with pytest.raises(TypeError, match=r"collect\(\)"):
        read(polars.LazyFrame({"x": [1]}))


def test_only_the_columns_that_are_read_need_a_known_type():
    frame = polars.DataFrame({"none": [None], "wide": polars.Series([2**100], dtype=polars.Int128), "x": [1]})
    assert read(frame.with_columns(nested=polars.struct("none", "wide"), nones=polars.Series([[None]]))) == [1]
    with pytest.raises(draupnir.DataError, match="type Int128"):
        read(frame.select(x="wide"))
    with pytest.raises(draupnir.DataError, match="is null"):
        read(frame.select(x="none"))


def test_two_relations_of_one_duckdb_connection():
    connection = duckdb.connect()
    inputs = {name: connection.sql(f"SELECT range AS x FROM range({n})") for name, n in [("a", 300_000), ("b", 5)]}
    results = draupnir.eval(".decl a, b(x: number) .output a, b", inputs)
    assert (len(results["a"]), len(results["b"])) == (300_000, 5)


def test_the_failure_of_a_stream_is_told():
    class Broken:
        def __arrow_c_stream__(self, requested_schema=None):
            raise LookupError("no stream")

    def batches():
        yield pyarrow.record_batch({"x": [1]})
        raise LookupError("no batch")

    with pytest.raises(LookupError, match="no stream"):
        read(Broken())
    with pytest.raises(draupnir.DataError, match="no batch"):
        read(pyarrow.RecordBatchReader.from_batches(pyarrow.schema({"x": pyarrow.int64()}), batches()))
