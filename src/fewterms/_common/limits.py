"""The largest inputs that fewterms takes. Anything past them is refused before it is allocated."""

MAX_ROWS = 5_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 200_000_000
MAX_CLASSES = 30
MAX_STRATA = 500
MAX_CURVES = 30_000  # that are each fitted by themselves, so that they can be saved
MAX_FORMULA_CHARACTERS = 100_000
MAX_FORMULA_NESTING = 200
MAX_FORMULA_NODES = 50_000  # with functions, curves and groups written out
MAX_FORMULAS = 100
MAX_FUNCTIONS = 100
MAX_CONSTANTS = 100
MAX_HOLES = 4  # of a template: each takes several searches
MAX_HOLE_CALLS = 8
MAX_HOLE_ARGUMENTS = 12
MAX_GROUP_CONSTANTS = 1_000  # those of all groups together, with the shared ones
MAX_ROWS_TIMES_GROUP_CONSTANTS = 20_000_000


def check_table_size(rows: int, columns: int) -> None:
    """Raise ValueError if a table of this shape is past the limits."""
    for count, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise ValueError(f"The table has {count:,} {what}; the limit is {limit:,}.")


def check_group_sizes(rows: int, constants: int, nodes: int = 0) -> None:
    """Raise ValueError if a formula with constants for each group is past the limits."""
    for count, limit, what in (
        (constants, MAX_GROUP_CONSTANTS, "constants"),
        (rows * constants, MAX_ROWS_TIMES_GROUP_CONSTANTS, "rows times constants"),
        (nodes, MAX_FORMULA_NODES, "parts when it is written out"),
    ):
        if count > limit:
            raise ValueError(
                f"With its groups, the formula has at least {count:,} {what}; the limit is "
                f"{limit:,}. Let fewer constants differ, or fit the groups in batches."
            )
