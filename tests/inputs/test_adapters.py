"""Every adapter rebuilds tables with the values that numpy indexing gives."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from xi_widgets.inputs.tables.factory import create_adapter

MATRIX = np.arange(60.0).reshape(3, 20)
NAMES = [f"c{index}" for index in range(20)]
TABLES = {
    "numpy": MATRIX,
    "images": MATRIX.reshape(3, 2, 5, 2),
    "channels first": np.moveaxis(MATRIX.reshape(3, 2, 5, 2), 3, 1),
    "records": np.rec.fromarrays(MATRIX.T, names=NAMES),
    "sparse": sparse.csc_array(MATRIX),
    "pandas": pd.DataFrame(MATRIX, columns=NAMES),
    "polars": pl.DataFrame(MATRIX, schema=NAMES),
    "pyarrow": pa.table(list(MATRIX.T), names=NAMES),
}


@pytest.mark.parametrize("library", TABLES)
def test_conversions_preserve_values(library):
    adapter = create_adapter(TABLES[library], "X")
    np.testing.assert_array_equal(adapter.to_matrix(), MATRIX)
    pd.testing.assert_frame_equal(adapter.to_frame(), pd.DataFrame(MATRIX, columns=adapter.names))
    rebuilt = create_adapter(adapter.from_matrix(-MATRIX), "X")
    np.testing.assert_array_equal(rebuilt.to_matrix(), -MATRIX)


@pytest.mark.parametrize("library", TABLES)
def test_gather_matches_take_along_axis(library):
    row_indices = np.random.default_rng(0).integers(3, size=(7, 20))
    gathered = create_adapter(TABLES[library], "X").gather(row_indices)
    assert type(gathered) is type(TABLES[library])
    expected = np.take_along_axis(MATRIX, row_indices, axis=0)
    np.testing.assert_array_equal(create_adapter(gathered, "X").to_matrix(), expected)


@pytest.mark.parametrize("convert", [np.array, pd.Series, pl.Series], ids=["np", "pd", "pl"])
def test_gather_keeps_one_dimension(convert):
    gathered = create_adapter(convert([4, 5, 6]), "X").gather(np.array([[2], [0]]))
    assert np.asarray(gathered).tolist() == [6, 4]
