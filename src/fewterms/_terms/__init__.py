"""The one dictionary of simple terms, and forward selection among them."""
