"""Small files for the tests of the table reader."""

import io
import zipfile

import openpyxl

from fewterms._tables.columns import ColumnReader
from fewterms._tables.dataset import build_dataset
from fewterms._tables.names import Choices
from fewterms._tables.reading import read_table
from fewterms._tables.table import ReadOptions


def read(tmp_path, content, expected=("y",), **options):
    path = tmp_path / "table"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(str(path), ReadOptions(**options), expected)


def dataset(tmp_path, content, target="y", choices=(), **options):
    table = read(tmp_path, content, [target], **options)
    return build_dataset(table, Choices(target, **dict(choices)))


def text(*rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def values(table):
    """Each column as a list, with None for a blank."""
    reader = ColumnReader(table)
    return {
        name: [None if value != value else value for value in reader.read(name).values.tolist()]
        for name in table.columns
    }


def reasons(account):
    return {rows.reason: rows.rows for rows in account.rows_left_out}


def workbook(merge=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


def with_parts(data, parts):
    """The workbook with some of its files replaced or added."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old:
        contents = {name: old.read(name) for name in old.namelist()} | parts
    with zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED) as new:
        for name, content in contents.items():
            new.writestr(name, content)
    return result.getvalue()
