"""GPSRM and the voting ensembles, as their papers have them. Nothing else depends on them."""
