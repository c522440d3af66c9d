"""Files that DuckDB, pandas, PyArrow and Polars write load, and they read ours.

`DRAUPNIR` names the binary, which is otherwise the debug build.
"""

import datetime
import decimal
import math
import os
import re
import subprocess
from pathlib import Path

import duckdb
import pandas
import polars
import pyarrow
import pyarrow.compute
import pyarrow.feather
import pyarrow.ipc
import pyarrow.parquet
import pytest

BINARY = Path(os.environ.get("DRAUPNIR", Path(__file__).parents[2] / "target/debug/draupnir")).resolve()

DECLARATION = ".decl r(name: symbol, total: number, share: float)"
NAMES = [
    "plain",
    "a,b",
    'say "hi"',
    "two\nlines",
    "tab\tbed",
    " padded ",
    "é😀",
    "a long name, past the size of a view",
]
ROWS = [(f"{NAMES[i % 8]}{i % 50 or ''}", (-1) ** i * i**4, i / 8) for i in range(3000)]
ROWS += [("least", -(2**63), -math.inf), ("most", 2**63 - 1, 1e300)]
COLUMNS = dict(zip(["name", "total", "share"], zip(*ROWS, strict=True), strict=True))
# In another order, and beside fields that nothing reads.
TABLE = pyarrow.table(
    {
        "tags": [[str(i)] * (i % 3) for i in range(len(ROWS))],
        "Share": COLUMNS["share"],
        "gap": [None] * len(ROWS),
        "Name": COLUMNS["name"],
        "Total": COLUMNS["total"],
    }
)
FLAT = TABLE.drop_columns(["tags", "gap"])
ENCODED = TABLE.set_column(3, "Name", TABLE["Name"].dictionary_encode())


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(rules, *flags, status=0, stdin=None):
    Path("rules.dl").write_text(rules)
    done = subprocess.run([BINARY, "eval", "rules.dl", *flags], capture_output=True, input=stdin, check=False)
    assert done.returncode == status, done.stderr.decode()
    return done


def rows_of(table):
    return sorted(tuple(row.values()) for row in table.to_pylist())


def load(declaration, file, *flags):
    assert run(declaration, "--input", f"r={file}", "--output", "r=out.arrow", *flags).stderr == b""
    return rows_of(pyarrow.ipc.open_file("out.arrow").read_all())


def write_stream(table, file, rows, **options):
    with pyarrow.ipc.new_stream(file, table.schema, options=pyarrow.ipc.IpcWriteOptions(**options)) as writer:
        for first in range(0, len(table), rows):
            part = table.slice(first, rows)
            if table is ENCODED:
                known = TABLE["Name"][: first + rows].dictionary_encode()[first:]
                part = part.set_column(3, "Name", known)
            writer.write_table(part)


def copy(table, file, options=""):
    duckdb.from_arrow(table).query("t", f"COPY t TO '{file}' {options}")


def with_wide_integers(table):
    return polars.from_arrow(table).select(polars.lit(2**100, polars.Int128).alias("wide"), polars.all())


WRITERS = {
    "duckdb.parquet": lambda file: copy(TABLE, file),
    "duckdb-v2.parquet": lambda file: copy(TABLE, file, "(COMPRESSION zstd, PARQUET_VERSION v2, ROW_GROUP_SIZE 2048)"),
    "duckdb.csv": lambda file: copy(TABLE, file),
    "duckdb.csv.gz": lambda file: copy(FLAT, file),
    "duckdb.csv.zst": lambda file: copy(FLAT, file),
    "pandas.parquet": lambda file: TABLE.to_pandas().to_parquet(file),
    "pandas-index.parquet": lambda file: ENCODED.to_pandas()[::-1].to_parquet(file, index=True, compression="gzip"),
    "pandas.csv": lambda file: FLAT.to_pandas().to_csv(file),
    "pandas.tsv": lambda file: FLAT.to_pandas().to_csv(file, sep="\t", index=False),
    "pandas.feather": lambda file: ENCODED.to_pandas().to_feather(file),
    "pages.parquet": lambda file: pyarrow.parquet.write_table(
        TABLE, file, 700, data_page_version="2.0", data_page_size=99, compression="lz4", write_page_checksum=True
    ),
    "brotli.parquet": lambda file: pyarrow.parquet.write_table(TABLE, file, compression="brotli"),
    "wide.parquet": lambda file: with_wide_integers(TABLE).write_parquet(file),
    "wide.arrow": lambda file: with_wide_integers(TABLE).write_ipc(file),
    "pandas.json": lambda file: FLAT.to_pandas().astype({"Share": str}).to_json(file, orient="records", indent=2),
    "zstd.feather": lambda file: pyarrow.feather.write_feather(TABLE, file, "zstd", chunksize=1001),
    "plain.arrow": lambda file: pyarrow.feather.write_feather(TABLE, file, "uncompressed"),
    "legacy.arrows": lambda file: write_stream(TABLE, file, 77, use_legacy_format=True),
    "replaced.arrows": lambda file: write_stream(ENCODED, file, 77),
    "deltas.arrows": lambda file: write_stream(ENCODED, file, 77, emit_dictionary_deltas=True, compression="lz4"),
    "polars.parquet": lambda file: polars.from_arrow(ENCODED).write_parquet(file),
    "polars.arrow": lambda file: polars.from_arrow(TABLE).write_ipc(file),
    "polars-lz4.arrow": lambda file: polars.from_arrow(ENCODED).write_ipc(file, compression="lz4"),
    "polars.arrows": lambda file: polars.from_arrow(TABLE).write_ipc_stream(file, compression="zstd"),
}


@pytest.mark.parametrize("file", WRITERS)
def test_theirs_load(file):
    WRITERS[file](file)
    assert load(DECLARATION, file) == sorted(ROWS)


def of_frame(frame):
    return pyarrow.Table.from_pandas(frame, preserve_index=False)


READERS = [
    ("r.parquet", lambda file: duckdb.read_parquet(file).to_arrow_table()),
    ("r.parquet", lambda file: of_frame(pandas.read_parquet(file))),
    ("r.parquet", lambda file: polars.read_parquet(file).to_arrow()),
    ("r.csv", lambda file: duckdb.read_csv(file).to_arrow_table()),
    ("r.csv.zst", lambda file: duckdb.read_csv(file).to_arrow_table()),
    ("r.csv.gz", lambda file: of_frame(pandas.read_csv(file))),
    ("r.feather", lambda file: of_frame(pandas.read_feather(file))),
    ("r.arrow", lambda file: polars.read_ipc(file).to_arrow()),
    ("r.arrows", lambda file: pyarrow.ipc.open_stream(file).read_all()),
]


@pytest.mark.parametrize(("file", "read"), READERS)
def test_they_read_ours(file, read):
    pyarrow.parquet.write_table(TABLE, "in.parquet")
    run(DECLARATION, "--input", "r=in.parquet", "--output", f"r={file}")
    table = read(file)
    assert (table.column_names, rows_of(table)) == (list(COLUMNS), sorted(ROWS))


@pytest.mark.parametrize("file", ["r.parquet", "r.arrow"])
@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        (pyarrow.array([-1, 2], "int8"), "number", [-1, 2]),
        (pyarrow.array([2**64 - 1], "uint64"), "unsigned", [2**64 - 1]),
        (pyarrow.array([1, 2], "int32"), "symbol", ["1", "2"]),
        ([1, 2], "float", [1.0, 2.0]),
        ([-3.0, 1000.0], "number", [-3, 1000]),
        (pyarrow.array([0.5], "float32"), "float", [0.5]),
        ([False, True], "number", [0, 1]),
        ([False, True], "symbol", ["false", "true"]),
        (["12", " 13"], "number", [12, 13]),
        (pyarrow.array([bytes(range(16))], pyarrow.binary(16)), "symbol", ["00010203-0405-0607-0809-0a0b0c0d0e0f"]),
        (pyarrow.array([b"sixteen letters!"], pyarrow.binary(16)), "symbol", ["sixteen letters!"]),
        (pyarrow.array([b"a" * 16], pyarrow.uuid()), "symbol", ["61616161-6161-6161-6161-616161616161"]),
        (pyarrow.array([b"NOK"], pyarrow.binary(3)), "symbol", ["NOK"]),
        (pyarrow.array([0.1], "float32"), "float", [0.10000000149011612]),
        (pyarrow.array([2**63 - 1, 1 - 2**63], pyarrow.timestamp("us")), "symbol", ["-infinity", "infinity"]),
        (pyarrow.array([2**62], pyarrow.timestamp("ms")), "symbol", "outside the range of dates"),
        (pyarrow.array([5], pyarrow.duration("s")), "number", "has the type Duration"),
        ([{"s": "a", "n": datetime.timedelta(1)}], "Pair", "cannot take"),
        ([2**53 + 1], "float", "more digits than a float keeps"),
        ([decimal.Decimal("12345678901234567.89")], "float", "more digits than a float keeps"),
        ([b"bytes"], "symbol", ["bytes"]),
        ([decimal.Decimal("3.000"), decimal.Decimal("100")], "number", [3, 100]),
        ([decimal.Decimal("1.50")], "float", [1.5]),
        ([datetime.date(2020, 1, 2)], "symbol", ["2020-01-02"]),
        ([datetime.datetime(2020, 1, 2, 3, tzinfo=datetime.UTC)], "symbol", ["2020-01-02 03:00:00+00"]),
        ([{"n": 1, "S": 'a"]'}, None], "Pair", ['["a\\"]", 1]', "nil"]),
        ([1, None], "number", "row 2 in"),
        ([None], "symbol", "is null"),
        ([1.0, 2.0, math.nan], "number", "row 3 in"),
        ([1.5], "number", "not an integer"),
        (pyarrow.array([123456789.0], "float32"), "number", "digits may have been lost"),
        ([2.0**53], "number", "digits may have been lost"),
        ([-1], "unsigned", "not an unsigned number"),
        (pyarrow.array([2**63], "uint64"), "number", "outside the range"),
        ([datetime.date(2020, 1, 2)], "number", "has the type Date32"),
        ([[1]], "number", "has the type List"),
    ],
)
def test_each_type_converts_or_says_why_not(file, values, kind, expected):
    write = pyarrow.parquet.write_table if file == "r.parquet" else pyarrow.feather.write_feather
    write(pyarrow.table({"x": values}), file)
    rules = f".type Pair = [s: symbol, n: number] .decl r(x: {kind})"
    if isinstance(expected, str):
        assert expected in run(rules, "--input", f"r={file}", "--output", "r=-", status=1).stderr.decode()
    else:
        assert load(rules, file) == [(value,) for value in expected]


@pytest.mark.parametrize("file", ["r.parquet", "r.arrow", "r.feather"])
def test_one_batch_larger_than_the_budget_streams(file):
    rows = 2_500_000
    table = duckdb.sql(f"SELECT range AS n, 'symbol ' || range % 999 AS s FROM range({rows})").to_arrow_table()
    if file == "r.parquet":
        pyarrow.parquet.write_table(table, file, row_group_size=rows)
    else:
        compression = "lz4" if file == "r.feather" else "uncompressed"
        pyarrow.feather.write_feather(table.combine_chunks(), file, compression, chunksize=rows)
    flags = ["--input", f"r={file}", "--output", "r=out.parquet", "--memory", "40M", "--sorted"]
    run(".decl r(n: number, s: symbol)", *flags)
    written = pyarrow.parquet.read_table("out.parquet")
    assert (written["n"], written["s"]) == (table["n"], table["s"])


def test_the_timestamps_of_spark_do_not_wrap():
    table = pyarrow.table({"x": [datetime.datetime(1500, 1, 1), datetime.datetime(9999, 12, 31)]})
    pyarrow.parquet.write_table(table, "r.parquet", use_deprecated_int96_timestamps=True)
    assert load(".decl r(x: symbol)", "r.parquet") == [("1500-01-01 00:00:00",), ("9999-12-31 00:00:00",)]


def test_shared_prefixes_are_decoded():
    texts = [f"{'x' * 50_000}{i}" for i in range(100)]
    options = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    pyarrow.parquet.write_table(pyarrow.table({"x": texts}), "r.parquet", **options)
    assert load(".decl r(x: symbol)", "r.parquet", "--memory", "40M") == sorted((text,) for text in texts)


def test_fields_with_other_names_are_read_in_order_with_a_warning():
    frame, rules = pandas.DataFrame({"user": [1], "amount": [200]}), ".decl r(k: number, total: number) .input r"
    frame.to_parquet("r.parquet")
    done = run(rules, "--output", "r=-")
    assert done.stdout == b"1\t200\n" and b'"user", "amount" do not have the names of the columns' in done.stderr
    # pandas moves a named index behind the other fields.
    frame.groupby("user").sum().to_parquet("r.parquet")
    assert b"no field is named `k`" in run(rules, "--output", "r=-", status=1).stderr


@pytest.mark.parametrize("compression", ["uncompressed", "lz4"])
def test_runs_are_decoded(compression):
    rows = [(i, f"run {i // 7000}") for i in range(40_000)]
    texts = pyarrow.compute.run_end_encode(pyarrow.array([text for _, text in rows]))
    pyarrow.feather.write_feather(pyarrow.table({"s": texts, "n": range(len(rows))}), "r.arrow", compression)
    assert load(".decl r(n: number, s: symbol)", "r.arrow") == rows


def test_partitioned_data_sets_load():
    table = pyarrow.table({"year": [2023, 2024], "city": ["a/b c", "é"], "amount": [5, 6]})
    pyarrow.parquet.write_to_dataset(table, "pyarrow", partition_cols=["year", "city"])
    polars.from_arrow(table).write_parquet("polars", partition_by=["year", "city"])
    copy(table, "duckdb", "(FORMAT csv, PARTITION_BY (year, city))")
    for folder in "pyarrow", "polars", "duckdb":
        assert load(".decl r(year: number, city: symbol, amount: number)", folder) == rows_of(table)


@pytest.mark.parametrize("writer", ["pyarrow", "polars", "snappy", "zstd", "gzip", "uncompressed"])
def test_the_pages_of_a_writer_fit_the_least_budget(writer):
    query = "SELECT range AS n, left(repeat(md5(range::varchar), 7), 200) AS s FROM range(125000)"
    table = duckdb.sql(query).to_arrow_table()
    if writer == "pyarrow":
        pyarrow.parquet.write_table(table, "r.parquet")
    elif writer == "polars":
        polars.from_arrow(table).write_parquet("r.parquet")
    else:
        copy(table, "r.parquet", f"(COMPRESSION {writer})")
    assert load(".decl r(n: number, s: symbol)", "r.parquet", "--memory", "32M") == rows_of(table)


def test_a_null_in_a_large_page_is_found():
    duckdb.sql("COPY (SELECT repeat(md5(nullif(range, 99999)::varchar), 6) s FROM range(100003)) TO 'r.parquet'")
    assert b"row 100000 in" in run(".decl r(s: symbol) .input r .output r", "--memory", "32M", status=1).stderr


def test_a_page_larger_than_the_budget_is_refused_with_the_way_out():
    table = pyarrow.table({"s": ["x" * 1000] * 40_000})
    options = {"use_dictionary": False, "data_page_size": 1 << 30, "write_batch_size": 40_000, "compression": "lz4"}
    pyarrow.parquet.write_table(table, "r.parquet", **options)
    stderr = run(".decl r(s: symbol) .input r .output r", "--memory", "32M", status=1).stderr.decode()
    assert "r.parquet" in stderr and "smaller row groups or pages" in stderr
    budget = re.search(r"(\d+) MiB", stderr)[1]
    assert run(".decl r(s: symbol) .input r .printsize r", "--memory", f"{budget}M").stdout == b"r\t1\n"


@pytest.mark.parametrize("form", ["parquet", "arrow"])
def test_pipes_carry_columns(form):
    written = run(f'.decl r(x: number) r(1). .output r(IO={form}, filename="/dev/stdout")').stdout
    rules = f".decl r(x: number) .input r(IO={form})"
    assert run(rules, "--input", "r=-", "--output", "r=-", stdin=written).stdout == b"1\n"
