import os
from pathlib import Path

import pandas as pd
import pytest

import xi_widgets as xw
from tests.backends import configure_dask, split_into_partitions
from xi_widgets.inputs.prepare import prepare_inputs
lazy from xi_widgets.dask_backend.prepare import prepare_dask


@pytest.fixture(scope="session")
def data_dir():
    directory = Path(os.environ["XI_WIDGETS_DATA"])
    if not directory.is_dir():
        pytest.skip(f"the real data sets are not in {directory}")
    return directory


@pytest.fixture(scope="session")
def wine(data_dir):
    """Red and white together, as in the paper."""
    parts = [pd.read_csv(data_dir / f"winequality-{c}.csv", sep=";") for c in ("red", "white")]
    return pd.concat(parts, ignore_index=True)


@pytest.fixture(params=["memory", "dask"])
def backend(request, monkeypatch):
    """Run a test on both backends: on Dask, `explain` and `prepare_inputs` partition X first."""
    if request.param == "memory":
        yield request.param
        return
    explain = xw.explain

    def explain_partitions(X, *args, **options):
        return explain(split_into_partitions(X), *args, **options)

    def prepare_partitions(X, *args, **options):
        return prepare_dask(split_into_partitions(X), *args, **options)[0]

    monkeypatch.setattr(xw, "explain", explain_partitions)
    # Matching by identity survives a rename, which would otherwise leave the test in memory.
    for name, value in list(vars(request.module).items()):
        if value is explain:
            monkeypatch.setattr(request.module, name, explain_partitions)
        elif value is prepare_inputs:
            monkeypatch.setattr(request.module, name, prepare_partitions)
    with configure_dask():
        yield request.param
