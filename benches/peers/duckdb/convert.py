"""Saves a folder of fact files in another format, as DuckDB or PyArrow does by default: `convert.py FROM TO ENDING`."""

import sys
from pathlib import Path

import duckdb
import pyarrow.feather

source, target, ending = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
for facts in source.glob("*.facts"):
    rows = duckdb.read_csv(str(facts), delimiter="\t", header=False, quotechar="")
    file = str(target / f"{facts.stem}.{ending}")
    if ending == "feather":
        pyarrow.feather.write_feather(rows.to_arrow_table(), file)
    else:
        rows.query("facts", "COPY facts TO '{}'".format(file.replace("'", "''")))
