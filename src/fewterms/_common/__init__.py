"""What every part uses: array types, limits, checks of settings, units, wording and files."""
