"""Runs one workload in DuckDB: `run.py SCRIPT FACTS OUT THREADS`.

In a script, `$FACTS` and `$OUT` stand for the two folders, and each SELECT gives a line of `.printsize`.
"""

import sys
from pathlib import Path

import duckdb


def quoted(folder: str) -> str:
    """The folder as it is written inside an SQL string."""
    return folder.replace("'", "''")


def main() -> None:
    script, facts, out, threads = sys.argv[1:]
    text = Path(script).read_text().replace("$FACTS", quoted(facts)).replace("$OUT", quoted(out))
    # No result has an order, and DuckDB loads and writes faster when it need not keep one.
    database = duckdb.connect(config={"threads": threads, "preserve_insertion_order": "false"})
    database.execute("SET enable_progress_bar = false")
    for statement in database.extract_statements(text):
        result = database.execute(statement)
        if statement.type == duckdb.StatementType.SELECT:
            for relation, size in result.fetchall():
                print(f"{relation}\t{size}")


if __name__ == "__main__":
    main()
