"""The rows of the Drift tab's charts."""

import numpy as np

from xi_widgets.charts.drift_tab import DRIFTED, IMPORTANCE, NOT_DRIFTED
from xi_widgets.charts.parts import Columns, build_feature_columns, truncate_names
from xi_widgets.results.cell_tables import pool_cells
from xi_widgets.results.drift.analysis import DriftAnalysis
from xi_widgets.results.drift.shifts import ColumnShifts
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Floats, Ints

MAX_FEATURES = 12


def build_shift_rows(analysis: DriftAnalysis, importance: Floats, features: Ints) -> Columns:
    """Return the largest shifts among the columns whose entry in `features` is not −1.

    `importance` and `features` have an entry per stacked column.
    """
    columns = analysis.order[features[analysis.order] >= 0][:MAX_FEATURES]
    frame = analysis.features.frame.iloc[columns]
    return build_feature_columns(truncate_names(frame.index), features[columns].tolist(), 2) | {
        "value": np.concatenate([frame["shift"], importance[columns]]).clip(min=0),
        "series": [
            *np.where(frame["drifted"], DRIFTED, NOT_DRIFTED).tolist(),
            *[IMPORTANCE] * len(frame),
        ],
    }


def build_distribution_rows(shifts: ColumnShifts, column: int) -> Columns:
    """Return each table's share of its rows in the cells of one column."""
    cells = pool_cells(shifts.context, column)
    table, cell_count = cells.tables[Source.DATA], len(cells.names)
    return build_feature_columns(truncate_names(cells.names), [-1] * cell_count, 2) | {
        "value": (table / table.sum(axis=0)).T.ravel(),
        "series": ["reference"] * cell_count + ["these rows"] * cell_count,
    }
