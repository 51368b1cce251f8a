"""One form for many groups of rows, with the constants that differ found by evidence."""
