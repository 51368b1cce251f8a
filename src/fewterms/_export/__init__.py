"""Writing a formula in other languages. Each format is a module with a function `write`."""

DATABASES = ("sqlite", "postgresql", "mysql", "duckdb")
FORMATS = ("text", "latex", "python", "c", "excel", "sql", *DATABASES, "r")
