"""An expression for DuckDB."""

from fewterms._export.database import Database, check_case_is_not_needed, with_exponent
from fewterms._export.infix import Piece
from fewterms._export.sql_steps import StepLimits, write_in_steps
from fewterms._expression.named import NamedTree

# An expression may be 1,000 deep. A level of ours takes up to three, and a term 30 characters.
_LIMITS = StepLimits(depth=100, characters=10_000)


def write(formula: NamedTree) -> str:
    check_case_is_not_needed(formula, "DuckDB")
    return write_in_steps(formula, _DuckDb(), _LIMITS)


class _DuckDb(Database):
    null = "CAST(NULL AS DOUBLE)"
    stops_outside_domains = True

    def as_number(self, column: str) -> str:
        # Here NaN compares as the largest number.
        return f"NULLIF(CAST({column} AS DOUBLE), 'NaN')"

    def unless_zero(self, divisor: str) -> str:
        # NULLIF is a macro for this. Written out, its doubling counts towards the limits.
        return f"CASE WHEN {divisor} <> 0 THEN {divisor} END"

    def magnitude(self, value: float) -> Piece:
        return with_exponent(value)
