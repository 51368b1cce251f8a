"""Each function really runs the exports of some formulas on one table."""

import shutil
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import openpyxl
import pandas as pd
import pytest
import sympy
from scipy import special


def run_python(expressions, table, folder):
    results = []
    for expression in expressions:
        namespace = {}
        exec(expression.export("python"), namespace)
        results.append(namespace["predict"](table.to_numpy()))
    return results


def run_sympy(expressions, table, folder):
    results = []
    for expression in expressions:
        symbols = [sympy.Symbol(name) for name in expression.columns]
        function = sympy.lambdify(
            symbols, expression.to_sympy(), ["numpy", {"erf": special.erf}], dummify=True
        )
        values = function(*expression._named.encoding.encode(table).T)
        results.append(np.broadcast_to(values, len(table)))
    return results


def run_c(expressions, table, folder):
    compiler = program("gcc")
    matrix = expressions[0]._named.encoding.encode(table)
    rows = ",".join("{" + ",".join(map(repr, row)) + "}" for row in matrix.tolist())
    lines = ["#include <stdio.h>", f"const double rows[][{matrix.shape[1]}] = {{{rows}}};"]
    for index, expression in enumerate(expressions):
        names = ("predict", "pdiv", "plog", "maximum", "minimum")
        lines += [f"#undef {name}\n#define {name} {name}{index}" for name in names]
        lines.append(expression.export("c"))
    lines.append("int main(void) {")
    for index in range(len(expressions)):
        lines.append(
            f'for (int i = 0; i < {len(matrix)}; i++) printf("%.17g ", predict{index}(rows[i]));'
        )
    (folder / "main.c").write_text("\n".join([*lines, "}\n"]))
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    subprocess.run([compiler, *flags, "main.c", "-o", "main", "-lm"], cwd=folder, check=True)
    output = subprocess.run([folder / "main"], capture_output=True, text=True, check=True).stdout
    return np.array(output.split(), dtype=float).reshape(len(expressions), -1)


def run_sql(expressions, table, folder):
    with closing(sqlite3.connect(":memory:")) as database:
        if ("ENABLE_MATH_FUNCTIONS",) not in database.execute("PRAGMA compile_options"):
            pytest.skip("this SQLite has no mathematical functions")
        table.to_sql("t", database, index=False)
        queries = (f"SELECT {expression.export('sql')} FROM t" for expression in expressions)
        return [np.array(database.execute(query).fetchall(), float).ravel() for query in queries]


def run_excel(expressions, table, folder):
    """One sheet for each row of the table, with the row in line 2 and the formulas below it."""
    office = program("soffice")
    book = openpyxl.Workbook()
    book.remove(book.active)
    for row in table.astype(object).where(table.notna(), None).itertuples(index=False):
        sheet = book.create_sheet()
        for column, value in enumerate(row, start=1):
            cell = sheet.cell(2, column, value)
            if isinstance(value, str):
                cell.data_type = "s"
        for line, expression in enumerate(expressions, start=3):
            sheet.cell(line, 1, expression.export("excel"))
    book.save(folder / "in.xlsx")
    profile = f"-env:UserInstallation={(folder.parent / 'office').as_uri()}"
    command = [office, profile, "--headless", "--convert-to", "xlsx", "--outdir", "out", "in.xlsx"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=300)
    sheets = openpyxl.load_workbook(folder / "out/in.xlsx", data_only=True)
    values = [[cell.value for cell in sheet["A"][2:]] for sheet in sheets]
    return pd.DataFrame(values).apply(pd.to_numeric, errors="coerce").to_numpy(float).T


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


ENGINES = {
    "python": run_python,
    "sympy": run_sympy,
    "c": run_c,
    "sql": run_sql,
    "excel": run_excel,
}
