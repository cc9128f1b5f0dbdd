"""Statistics of count tables: separations, chance, tests, intervals and recalibration."""
