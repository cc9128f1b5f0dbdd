"""Counting: from cell codes and row values to tables of sums per cell."""
