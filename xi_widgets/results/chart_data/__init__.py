"""Convert results to the rows that the functions in `charts` draw."""
