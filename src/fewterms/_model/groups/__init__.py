"""Constants that differ between groups of rows, as in `top[Subject]*exp(-k*t)`."""
