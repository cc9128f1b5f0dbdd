"""What changed between a reference table and a current one, and its effect on a model."""
