"""Slices: readable rules for the rows on which a model does worst."""
