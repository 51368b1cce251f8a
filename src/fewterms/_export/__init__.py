"""Writing a formula in other languages."""

DATABASES = ("sqlite", "postgresql", "mysql", "duckdb")
# The module that has each format's `write_<format>(formula, labels, **options)`.
WRITERS = {"text": "infix", "latex": "typeset", "python": "programs", "c": "programs"}
WRITERS |= {"excel": "excel", "sql": "sql"} | dict.fromkeys(DATABASES, "databases")
WRITERS |= {"r": "programs"}
FORMATS = tuple(WRITERS)
