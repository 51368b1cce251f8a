"""The flags that say how a table is read, and what its columns are for."""

from typing import Any

from fewterms._cli import parser as values
from fewterms._cli.parser import REPEATED, Parser

TABLE_HELP = "a CSV, TSV, space-aligned, xlsx or Parquet file, or - for standard input"


def add_columns(parser: Parser) -> Any:
    parser.usage = "%(prog)s TABLE --target COLUMN [options]"
    parser.add_argument("table", metavar="TABLE", help=TABLE_HELP)
    add = parser.section("columns (COLUMNS is a list such as a,b,c, and can be repeated)")
    add("--target -t", "COLUMN", "the column to explain; several are stacked", **REPEATED)
    add("--ignore", "COLUMNS", "leave these out", **REPEATED)
    add("--columns", "COLUMNS", "use only these", **REPEATED)
    add("--include", "COLUMNS", "use these, though they look like identifiers", **REPEATED)
    add("--categorical", "COLUMNS", "read these as labels, not numbers", **REPEATED)
    add("--groups", "COLUMN", "rows that belong together: the same batch or patient")
    add("--complete-rows", None, "drop every row that has a blank, and impute nothing")
    return add


def add_reading(parser: Parser) -> None:
    add = parser.section("reading the table (needed only where the file is ambiguous)")
    add("--sheet", "NAME", "a workbook's sheet, by name or number")
    add("--header-row", "N", "the row that has the names; 0 for none", type=values.whole_number(0))
    add("--rows", "LIST", "the rows to use, such as 2-20,25-", type=values.row_ranges, **REPEATED)
    add("--separator", "CHAR", "a character, or tab or space", type=values.separator)
    add("--decimal", "MARK", "point or comma", type=values.decimal_mark)
    add("--missing", "TEXT", "another spelling of a blank, as in --missing=-999", **REPEATED)
    add("--encoding", "NAME", "for text that is not UTF-8, UTF-16 or Windows-1252")
