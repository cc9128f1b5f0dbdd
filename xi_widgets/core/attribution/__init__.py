"""Owen's variable importance measures, on arrays."""
