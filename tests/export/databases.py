"""Running SQL on a table in each real engine."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from tests.export import servers

_TYPES = {"f": "DOUBLE PRECISION", "i": "INTEGER", "b": "BOOLEAN"}


def select(engine, expressions, table, types=None):
    """Each SQL expression's values. `types` overrides the SQL types of some columns."""
    mark = "`" if engine == "mysql" else '"'
    columns = [
        f"{mark}{name.replace(mark, 2 * mark)}{mark} "
        + (types or {}).get(name, _TYPES.get(values.to_numpy().dtype.kind, "TEXT"))
        for name, values in table.items()
    ]
    rows = (
        f"({', '.join(_literal(value, engine) for value in (line, *row))})"
        for line, row in enumerate(table.astype(object).itertuples(index=False))
    )
    statements = [
        f"CREATE TEMPORARY TABLE t (line INTEGER, {', '.join(columns)})",
        f"INSERT INTO t VALUES {', '.join(rows)}",
        *(f"SELECT {expression} FROM t ORDER BY line" for expression in expressions),
    ]
    return np.array(_RUNNERS[engine](statements), dtype=float).reshape(len(expressions), -1)


def _literal(value, engine):
    if pd.isna(value):
        return "NULL"
    if not isinstance(value, str):
        return f"{value:.17e}" if isinstance(value, float) else str(value)
    text = value.replace("'", "''")
    return "'" + (text.replace("\\", "\\\\") if engine == "mysql" else text) + "'"


def _in_process(database, statements):
    for statement in statements[:2]:
        database.execute(statement)
    return [database.execute(query).fetchall() for query in statements[2:]]


def _sqlite(statements):
    with closing(sqlite3.connect(":memory:")) as database:
        if ("ENABLE_MATH_FUNCTIONS",) not in database.execute("PRAGMA compile_options"):
            pytest.skip("this SQLite has no mathematical functions")
        return _in_process(database, statements)


def _duckdb(statements):
    settings = {"threads": 1, "memory_limit": "1GB", "autoinstall_known_extensions": False}
    with pytest.importorskip("duckdb").connect(config=settings) as database:
        return _in_process(database, statements)


def _on_server(ask, statements):
    lines = ask("".join(f"{statement};\n" for statement in statements))
    return [None if line == "NULL" else line for line in lines]


_RUNNERS = {
    "sqlite": _sqlite,
    "duckdb": _duckdb,
    "postgresql": lambda statements: _on_server(servers.postgresql(), statements),
    "mysql": lambda statements: _on_server(servers.mysql(), statements),
}
