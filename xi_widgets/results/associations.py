"""The matrix of associations between features."""

import numpy as np
import pandas as pd

from xi_widgets.core.binning.edges import PRESET_K_VALUES
from xi_widgets.core.dependence import DependenceKind
from xi_widgets.core.stats.associations import compute_association_matrix
from xi_widgets.results.context import AnalysisContext, cache_result
from xi_widgets.results.findings.identifiers import find_text_identifiers
from xi_widgets.results.sampled_cells import SampledCells, describe_sample
from xi_widgets.utils.arrays import Bools, Floats, Ints

MAX_FEATURES = 2000
MAX_ROWS = 250_000

# Bound rows × features², to about ten seconds, and rows × features, to 64 MB of ranks.
_MAX_OPERATIONS = 10_000_000_000
_MAX_VALUES = 1 << 23
# A pair with a categorical feature takes a cross table, whose overhead dominates on few rows.
_MAX_CROSS_TABLES = 250_000
_CROSS_TABLE_OPERATIONS_PER_ROW = 5
# With this many rows or clusters per cell, the standard deviation on noise is at most 0.03.
_MIN_UNITS_PER_CELL = 10
_MIN_K = 5
# Of the rows. An identifier that repeats more, such as a family's ticket, can determine a feature.
_MIN_REPEAT_SHARE = 0.1


def build_association_frame(context: AnalysisContext, features: Ints | None) -> pd.DataFrame:
    """Return the symmetric matrix of `features`, or of all. `attrs` holds a `note`."""
    if features is None:
        features = np.arange(len(context.feature_names))
    matrix, row_count = compute_associations(context, tuple(pd.unique(features).tolist()))
    names = context.feature_names[pd.unique(features)]
    frame = pd.DataFrame(matrix, index=names.rename("feature"), columns=names, copy=True)
    frame.attrs = {"note": describe_sample(context, row_count)}
    return frame


@cache_result(depends_on=())
def compute_associations(context: AnalysisContext, features: tuple[int, ...]) -> tuple[Floats, int]:
    """Return the associations between `features`, and the number of rows used."""
    if len(features) > MAX_FEATURES:
        raise ValueError(
            f"compute_associations() takes at most {MAX_FEATURES:,} features; got "
            f"{len(features):,}. Name fewer with features=, such as e.scores().index[:100]."
        )
    context = context.replace_settings(k=_choose_k(context))
    indices, matrix = np.array(features, dtype=np.intp), np.eye(len(features))
    is_compared = ~find_unique_features(context)[indices]
    indices = indices[is_compared]
    if len(indices) < 2:
        return matrix, context.row_count
    category_count = sum(
        not context.dataset.is_ordered(int(index)) and cell_count > 2
        for index, cell_count in zip(indices, np.diff(context.cells.offsets)[indices], strict=True)
    )
    if category_count * len(indices) > _MAX_CROSS_TABLES:
        raise ValueError(
            f"compute_associations() takes at most {_MAX_CROSS_TABLES:,} features × features with "
            f"three categories or more; got {len(indices):,} × {category_count:,}. Name fewer with "
            "features=, such as e.scores().index[:100]."
        )
    cost = len(indices) * (len(indices) + _CROSS_TABLE_OPERATIONS_PER_ROW * category_count)
    max_row_count = min(MAX_ROWS, _MAX_OPERATIONS // cost, _MAX_VALUES // len(indices))
    sample = SampledCells.from_context(context, indices, context.settings.k, max_row_count)
    coded, targets = list(sample.features.values()), sample.targets
    matrix[np.ix_(is_compared, is_compared)] = compute_association_matrix(
        coded, coded, targets.weights, targets.dependence.buckets
    )
    np.fill_diagonal(matrix, 1)
    return matrix, targets.row_count


def find_unique_features(context: AnalysisContext) -> Bools:
    """Mask the text identifiers in which too few rows share a value to be compared."""
    repeat_counts = context.row_count - np.diff(context.cells.offsets)
    return find_text_identifiers(context) & (repeat_counts < _MIN_REPEAT_SHARE * context.row_count)


def _choose_k(context: AnalysisContext) -> int:
    """Return the largest preset K whose cells hold enough rows, or clusters."""
    dependence, unit_count = context.dependence, float(context.dataset.effective_row_count)
    if dependence.kind is DependenceKind.CLUSTERS:
        unit_count /= dependence.compute_cluster_size(context.row_count)
    return max(k for k in PRESET_K_VALUES if k <= max(unit_count / _MIN_UNITS_PER_CELL, _MIN_K))
