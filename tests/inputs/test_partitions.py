import dask.dataframe as dd
import numpy as np
import pandas as pd

import xi_widgets as xw


def make_frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(600, 3)), columns=["a", "b", "c"])
    return frame.assign(prediction=np.where(frame["a"] > 0, "yes", "no"))


def test_column_that_is_empty_in_one_partition_is_not_a_parse_error():
    frame = make_frame()[["prediction", "a", "b"]].set_axis([f"row {i:03}" for i in range(600)])
    frame.iloc[400:, -1] = np.nan
    actual = xw.explain(dd.from_pandas(frame, npartitions=3), "prediction").scores()
    pd.testing.assert_frame_equal(actual, xw.explain(frame, "prediction").scores())


def test_empty_rows_with_a_prediction_are_kept_as_in_memory():
    frame = make_frame()
    frame.iloc[::12, :3] = np.nan
    actual = xw.explain(dd.from_pandas(frame, npartitions=3), predictions="prediction").scores()
    pd.testing.assert_frame_equal(actual, xw.explain(frame, predictions="prediction").scores())
