"""Further effort for a table with little or no noise, whose law breeding has missed."""
