"""Each function really runs the exports of some formulas on one table."""

import shutil
import subprocess
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest
import sympy
from scipy import special

from fewterms._export import DATABASES
from tests.export.databases import select


def run_python(expressions, table, folder, **options):
    results = []
    for expression in expressions:
        namespace = {}
        exec(expression.export("python", **options), namespace)
        results.append(namespace["predict"](table))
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


def run_r(expressions, table, folder, **options):
    """Text columns become factors, as older versions of R make them."""
    columns = (_r_vector(values) for _, values in table.items())
    lines = [
        "invisible(compiler::enableJIT(0))",
        f"X <- data.frame({', '.join(columns)}, stringsAsFactors = TRUE)",
        f"names(X) <- {_r_vector(table.columns)}",
    ]
    for expression in expressions:
        lines += [expression.export("r", **options), 'cat(sprintf("%.17g ", predict_formula(X)))']
    (folder / "main.R").write_text("\n".join(lines))
    command = [program("Rscript"), "--vanilla", "--default-packages=stats", "main.R"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    values = done.stdout.replace("NA", "nan").split()
    return np.array(values, dtype=float).reshape(len(expressions), -1)


def _r_vector(values):
    def literal(value):
        if isinstance(value, str):
            return f"intToUtf8(c({', '.join(str(ord(letter)) for letter in value)}))"
        return "NA" if pd.isna(value) else str(value).upper()

    return f"c({', '.join(map(literal, values))})"


def run_database(engine, format, expressions, table, folder, **options):
    texts = [expression.export(format, **options) for expression in expressions]
    return select(engine, texts, table)


run_sql = partial(run_database, "sqlite", "sql")


def run_excel(expressions, table, folder, **options):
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
            sheet.cell(line, 1, expression.export("excel", **options))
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
    "r": run_r,
    **{name: partial(run_database, name, name) for name in DATABASES},
}
