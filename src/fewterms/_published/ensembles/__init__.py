"""Selection by the votes of an ensemble: PST2E, and the methods that its paper cites."""
