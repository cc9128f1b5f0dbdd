"""The rows of the Selection tab's charts. Values are rounded to the precision that is shown."""

from collections.abc import Collection

import numpy as np
import pandas as pd
lazy from scipy.cluster.hierarchy import leaves_list, linkage

from xi_widgets.charts.parts import Columns, build_feature_columns, truncate_names
from xi_widgets.core.stats.selection.search import Pick
from xi_widgets.results.associations import compute_associations
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.feature_selection import Selection

_MAX_LISTED_NAMES = 12


def build_pick_rows(context: AnalysisContext, selection: Selection) -> Columns:
    """Return a row per pick, with its gain and the share explained so far."""
    names, picks = context.feature_names, selection.picks
    features, gains = [pick.feature for pick in picks], np.array([pick.gain for pick in picks])
    totals = np.append(0, gains.cumsum()).round(3)
    details = [_describe_pick(pick, names, pick.feature in selection.leaks) for pick in picks]
    return build_feature_columns(truncate_names(names[features]), features, 1) | {
        "y_offset": [-6 if detail else 0 for detail in details],
        "thickness": [11] * len(picks),
        "source": [context.sources[0].value] * len(picks),
        "gain": gains.round(3).tolist(),
        "previous": totals[:-1].tolist(),
        "total": totals[1:].tolist(),
        "detail": details,
        "description": [detail or "replaces no feature" for detail in details],
        "is_leak": [feature in selection.leaks for feature in features],
    }


def _describe_pick(pick: Pick, names: pd.Index, is_leak: bool) -> str:
    """Return text such as "paired with age · replaces height, weight"."""
    parts = ["may leak the target"] * is_leak
    if pick.partner is not None:
        parts.append(f"paired with {truncate_names([names[pick.partner]])[0].strip()}")
    if pick.replaces:
        listed = truncate_names(names[list(pick.replaces[:_MAX_LISTED_NAMES])])
        omitted_count = len(pick.replaces) - len(listed)
        suffix = f" and {omitted_count:,} more" if omitted_count else ""
        parts.append(f"replaces {', '.join(name.strip() for name in listed)}{suffix}")
    return " · ".join(parts)


def build_association_rows(
    context: AnalysisContext, features: Collection[int], picks: Collection[int]
) -> Columns:
    """Return the matrix of two or more `features`, ordered so that related ones are adjacent."""
    indices = np.array(sorted(features))
    matrix, _ = compute_associations(context, tuple(indices.tolist()))
    distances = 1 - matrix[np.triu_indices(len(indices), 1)]
    order = leaves_list(linkage(distances, "average", optimal_ordering=True))
    row, column = np.divmod(np.arange(matrix.size), len(indices))
    indices = indices[order]
    return {
        "feature": indices[row],
        "name": truncate_names(context.feature_names[indices[row]]),
        "column_name": truncate_names(context.feature_names[indices[column]]),
        "slot": row,
        "column_slot": column,
        "association": matrix[np.ix_(order, order)].ravel().round(2).tolist(),
        "is_pick": np.isin(indices[row], list(picks)),
    }
