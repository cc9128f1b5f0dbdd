"""Validation and conversion of the arguments of Owen's measures."""
