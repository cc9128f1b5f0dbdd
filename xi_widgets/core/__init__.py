"""The Xi-method on arrays: cells, count tables, separations, chance and inference."""
