"""Dask support: partition alignment, graph execution, schema inference and counting."""
