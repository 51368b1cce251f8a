"""Whether what `EnsembleSelector` says of a table is true, and how it compares with its peers."""
