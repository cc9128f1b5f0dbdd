"""Names and DataFrames over the array layers."""
