"""Helpers for tests that run on both backends through the `backend` fixture."""

import numpy as np
import pandas as pd
import pytest
lazy import dask
lazy import dask.array as da
lazy import dask.dataframe as dd

memory_only = pytest.mark.parametrize("backend", ["memory"], indirect=True)


def configure_dask():
    """A context manager that computes in this thread, and keeps object columns as they are."""
    return dask.config.set({"scheduler": "synchronous", "dataframe.convert-string": False})


def split_into_partitions(X, partition_count=2):
    """X as a Dask collection, with the same rows in the same order."""
    if isinstance(X, pd.DataFrame) and X.index.nlevels > 1:
        # `from_pandas` rejects a MultiIndex, though a partition may have one.
        rows = np.array_split(np.arange(len(X)), partition_count)
        return dd.from_delayed([dask.delayed(X.iloc[part]) for part in rows], meta=X.iloc[:0])
    if isinstance(X, pd.DataFrame | pd.Series):
        return dd.from_pandas(X, npartitions=partition_count, sort=False)
    if isinstance(X, np.ndarray):
        return da.from_array(X, chunks=(-(-len(X) // partition_count), *X.shape[1:]))
    raise TypeError(f"A {type(X).__name__} has no Dask equivalent; mark the test memory_only.")
