"""Detects integers that act as codes: their single values tell far more than their ranges."""

from dataclasses import replace

import numpy as np
lazy from scipy.special import fdtrc

from xi_widgets.core.binning.edges import DEFAULT_K, PRESET_K_VALUES
from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.counting.targets import get_true_labels
from xi_widgets.core.dependence import INDEPENDENT
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.findings.derived import RowSubset
from xi_widgets.results.findings.evidence import NumericCodes
from xi_widgets.results.findings.finding import Finding, build_findings
from xi_widgets.results.findings.pair_leaks import can_screen_classes
from xi_widgets.results.findings.thresholds import THRESHOLDS
from xi_widgets.results.scores import compute_source_scores
from xi_widgets.results.significance import compute_source_p_values
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Floats, Ints, divide_or_zero


def detect_numeric_codes(context: AnalysisContext, excluded_features: set[int]) -> list[Finding]:
    """Report the integer features that would score far higher with one cell per value."""
    if not can_detect_numeric_codes(context):
        return []
    features = np.flatnonzero(
        (context.dataset.kinds == "numeric") & (np.diff(context.cells.offsets) > 1)
    )
    candidates = [
        feature
        for feature in features[: THRESHOLDS.max_scanned_features].tolist()
        if feature not in excluded_features and _has_integer_ranges(context, feature)
    ]
    if not candidates:
        return []
    sample = RowSubset.draw_screening_sample(context)
    level = THRESHOLDS.significance_level / len(candidates)
    results = {
        feature: evidence
        for feature in candidates
        if _passes_screen(sample, feature, level)
        and (evidence := _confirm_codes(context, feature, level))
    }
    return build_findings("numeric_codes", list(results), results.__getitem__)


def can_detect_numeric_codes(context: AnalysisContext) -> bool:
    """Return whether there is a target, and the features are not pixels."""
    return (
        Source.DATA in context.sources
        and context.dataset.image_shape is None
        and can_screen_classes(context)
    )


def _has_integer_ranges(context: AnalysisContext, feature: int) -> bool:
    """Return whether the cells' bounds are integers, and the values within them can be read."""

    def get_bounds(k: int) -> Floats:
        cells = context.backend.get_cells(k)
        return np.array(cells.get_bounds(feature))[:, ~cells.is_missing[cells.get_slice(feature)]]

    bounds = get_bounds(DEFAULT_K)
    if np.array_equal(*bounds) or not np.array_equal(bounds.round(), bounds):
        return False
    return context.backend.has_rows or np.array_equal(*get_bounds(PRESET_K_VALUES[-1]))


def _passes_screen(sample: RowSubset, feature: int, level: float) -> bool:
    """Return whether, in an analysis of variance, values explain far more than short ranges.

    Ranges of a few adjacent values keep a smooth effect, but average out codes and short periods.
    """
    distinct, codes = np.unique(sample.read_values(feature), return_inverse=True)
    row_count, value_count = len(codes), len(distinct)
    if not 1 < value_count < THRESHOLDS.min_values_per_row * row_count:
        return False
    labels = get_true_labels(sample.targets)
    y_true = replace(labels, weights=None)
    if sample.targets.task.is_numeric:
        y_true = RowValues(labels.values[:, None].astype(float), 1)
    total_square_sum = float(np.square(y_true.values).sum()) if not y_true.is_labels else row_count
    mean_square_sum = _sum_squared_means(y_true, np.zeros_like(codes))

    def compute_explained_share(cells: Ints) -> float:
        explained = np.array(_sum_squared_means(y_true, cells) - mean_square_sum)
        return float(divide_or_zero(explained, total_square_sum - mean_square_sum))

    def compute_excess(cells: Ints) -> float:
        return compute_explained_share(cells) - int(cells.max()) / (row_count - 1)

    explained = compute_explained_share(codes)
    degrees = value_count - 1, row_count - value_count
    statistic = explained / degrees[0] / max((1 - explained) / degrees[1], np.finfo(float).eps)
    short_ranges = codes // THRESHOLDS.min_lead_ratio**2
    return (
        bool(fdtrc(*degrees, statistic) < level)
        and compute_excess(codes) >= THRESHOLDS.min_lead_ratio * compute_excess(short_ranges)
        and not _is_periodic(
            y_true, codes, distinct, compute_excess(codes) * (total_square_sum - mean_square_sum)
        )
    )


def _is_periodic(y_true: RowValues, codes: Ints, distinct: Floats, signal: float) -> bool:
    """Return whether the effects of the `distinct` values repeat at some lag, as weekdays do.

    `signal` is the sum of squares that the values explain above chance.
    """
    is_finite = np.isfinite(distinct)
    offsets = distinct[is_finite] - distinct[0 if is_finite[0] else 1]
    if len(offsets) < 2:
        return False
    steps = (offsets / np.diff(offsets).min()).round()
    if steps[-1] >= THRESHOLDS.min_lead_ratio * len(steps):  # Too few values share a lag.
        return False
    row_counts, sums = np.bincount(codes)[:, None], y_true.sum_by_code(codes, len(distinct))
    deviations = sums - row_counts * sums.sum(axis=0) / len(codes)
    size = int(steps[-1]) + 1

    def sum_lagged_products(terms: Floats) -> Floats:
        series = np.zeros((2 * size, terms.shape[1]))
        series[steps.astype(np.intp)] = (terms / np.sqrt(row_counts))[is_finite]
        power = np.square(np.abs(np.fft.rfft(series, axis=0))).sum(axis=1)
        return np.fft.irfft(power)[1 : size // 2 + 1]

    covariances = sum_lagged_products(deviations)
    pair_weights = sum_lagged_products(row_counts.astype(float))
    min_covariance = THRESHOLDS.dominant_share * signal / len(codes)
    return bool((covariances > min_covariance * np.maximum(pair_weights, 1)).any())


def _sum_squared_means(y_true: RowValues, cells: Ints) -> float:
    """Return the sum over the rows of the squared norm of their cell's mean. No cell is empty."""
    row_counts = np.bincount(cells)
    sums = y_true.sum_by_code(cells, len(row_counts))
    return float(np.square(sums).sum(axis=1) @ (1 / row_counts))


def _confirm_codes(context: AnalysisContext, feature: int, level: float) -> NumericCodes | None:
    """Return the evidence if, on all rows, the share with a cell per value is clearly higher."""
    rows, spec = RowSubset.from_context(context), context.dataset.inputs.dependence_spec
    values = rows.read_values(feature)
    # Codes with a strong effect are recognised as clusters, between which nothing can be tested.
    if spec.source == "feature" and spec.name == context.feature_names[feature]:
        rows = replace(rows, targets=replace(rows.targets, dependence=INDEPENDENT))
    by_value = rows.build_context([values], is_categorical=True)
    value_share, range_share = (
        max(float(compute_source_scores(each, Source.DATA).share[0]), 0)
        for each in (by_value, rows.build_context([values]))
    )
    if (
        value_share - range_share < THRESHOLDS.min_effect_share
        or compute_source_p_values(by_value, Source.DATA)[0] >= level
    ):
        return None
    return NumericCodes(int(np.count_nonzero(~by_value.cells.is_missing)), value_share, range_share)
