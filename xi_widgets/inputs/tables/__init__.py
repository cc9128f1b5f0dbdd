"""Table adapters, column readers, row alignment and parse checks."""
