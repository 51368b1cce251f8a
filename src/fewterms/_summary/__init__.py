"""One account of a result, and its writers for the terminal and for JSON."""
