"""Attributions of the change in f from a baseline to a row."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xi_widgets.core.attribution.coalitions import (
    MAX_AUTO_EXACT_FEATURES,
    compute_baseline_shapley,
    estimate_baseline_shapley,
    evaluate_endpoints,
    get_antithetic_pair_count,
)
from xi_widgets.core.attribution.gradients import compute_completeness_error, integrate_gradients
from xi_widgets.inputs.attribution.hybrids import Hybrids, wrap_gradient
from xi_widgets.inputs.attribution.points import Points, read_points
from xi_widgets.inputs.options import check_seed
from xi_widgets.results.attribution.attribution import Attribution
from xi_widgets.results.attribution.result import resolve_method
from xi_widgets.utils.arrays import Floats

# Relative error. Kinks, as in a ReLU network, cause far less; the discontinuities of a tree model
# cause far more.
_MAX_COMPLETENESS_ERROR = 0.05


def baseline_shapley(
    f: Any,
    x: Any,
    baseline: Any,
    *,
    method: str = "auto",
    rng: Any = 0,
    label: Hashable | None = None,
) -> Attribution:
    """Attribute f(x) − f(baseline) to the features by their Shapley values.

    Parameters
    ----------
    f : callable or fitted model
        Maps a batch of rows, of the same table type as `x`, to one number per row.
    x : row or table
        One row (a Series, dict, list or 1-D array) or several.
    baseline : row, table or number
        One row, or one for each row of `x`, paired by position. Columns are matched by name.
    method : {"auto", "exact", "sampled"}, default "auto"
        "auto" is exact up to 14 features, and "exact" accepts up to 20. "sampled" averages over
        random permutations of the features and their reverses, and gives standard errors.
    rng : int, Generator or None, default 0
        The seed for "sampled".
    label : class label, optional
        For a classifier, the class whose probability is explained; of two, the second by default.

    Returns
    -------
    Attribution
        `base` is f(baseline), and each row's `values` sum to f(x) − f(baseline).

    Notes
    -----
    With d features, φ_j = Σ over u without j of (ν(u + j) − ν(u)) / (d · C(d − 1, |u|)) [1].
    Here ν(u) = f(x_u : baseline_−u), f at the hybrid row with the values of `x` in the features u
    and the baseline's elsewhere [2]. Hybrid rows may be unrealistic; `cohort_shapley` uses only
    observed rows.

    References
    ----------
    [1] Shapley (1953).

    [2] Sundararajan and Najmi (2020).

    Examples
    --------
    >>> result = baseline_shapley(lambda X: X[:, 0] * X[:, 1] + X[:, 0], [2, 3], [0, 0])
    >>> result.values
        x0   x1
    0  5.0  3.0
    """
    points = read_points(f, x, baseline)
    feature_count = len(points.names)
    method = resolve_method(method, feature_count, MAX_AUTO_EXACT_FEATURES, "sampled")
    seed = check_seed(rng)
    hybrids = Hybrids.from_points(f, label, points)
    stderr = None
    if method == "exact":
        values, base = compute_baseline_shapley(hybrids)
        note = f"Exact, from all {1 << feature_count:,} subsets of the features."
    else:
        base = evaluate_endpoints(hybrids)[0]
        generator = np.random.default_rng(seed)
        values, stderr = estimate_baseline_shapley(hybrids, hybrids.find_differences(), generator)
        note = (
            f"Sampled from {2 * get_antithetic_pair_count(feature_count):,} orders of the "
            f"features; the largest standard error is {stderr.max():.2g}."
        )
    title = f"Baseline Shapley values of {hybrids.f.quantity}"
    return _build_attribution(points, title, note, method, values, base, stderr)


def integrated_gradients(
    f: Any,
    x: Any,
    baseline: Any,
    *,
    gradient: Callable[[Any], Any] | None = None,
    label: Hashable | None = None,
) -> Attribution:
    """Attribute f(x) − f(baseline) to numeric features by integrating the gradient of f.

    Parameters
    ----------
    f : callable or fitted model
        Maps a batch of rows to one number per row. It receives every column as floats.
    x : row or table
        One row (a Series, dict, list or 1-D array) or several, of finite numbers.
    baseline : row, table or number
        One row, or one for each row of `x`, paired by position. Columns are matched by name.
    gradient : callable, optional
        Maps a batch of rows to their (rows, features) partial derivatives. By default PyTorch
        differentiates its own modules, and any other f gets central differences.
    label : class label, optional
        For a classifier, the class whose probability is explained; of two, the second by default.

    Returns
    -------
    Attribution
        `base` is f(baseline), and `method` is "quadrature".

    Raises
    ------
    ValueError
        If the values do not sum to the change in f, as when f is discontinuous (a tree model).

    Notes
    -----
    With b the baseline, φ_j = (x_j − b_j) ∫₀¹ ∂_j f(b + t (x − b)) dt, the Aumann–Shapley value
    [1]. Each row uses 32 to 512 Gauss–Legendre nodes, until its values sum to f(x) − f(b).

    Central differences of a model that computes in 32-bit floats are noisy, so pass its `gradient`.

    References
    ----------
    [1] Sundararajan and Najmi (2020).

    Examples
    --------
    >>> result = integrated_gradients(lambda X: X[:, 0] ** 2 * X[:, 1], [1, 3], [0, 0])
    >>> result.values.round(6)
        x0   x1
    0  2.0  1.0
    """
    points = read_points(f, x, baseline)
    hybrids = Hybrids.from_numeric_points(f, label, points)
    gradient_function = wrap_gradient(gradient, hybrids, points)
    base, target_outputs = evaluate_endpoints(hybrids)
    change = target_outputs - base
    values, node_count = integrate_gradients(
        hybrids.evaluate, gradient_function, hybrids.targets, hybrids.baselines, change
    )
    absolute_errors = np.abs(values.sum(axis=1) - change)
    # Where f is flat, as a saturated probability is, the error is only rounding. f may be 0 at both
    # endpoints, as a sine is, so its scale also uses an interior point at an irrational fraction.
    starts = hybrids.baselines
    interior_outputs = evaluate_endpoints(
        replace(hybrids, targets=starts + (hybrids.targets - starts) / np.e)
    )[1]
    is_material = absolute_errors > 1e-6 * np.abs([base, interior_outputs, target_outputs]).max()
    if (
        is_incomplete := is_material
        & (compute_completeness_error(values, change) > _MAX_COMPLETENESS_ERROR)
    ).any():
        row = is_incomplete.argmax()
        cause = "" if gradient is None else "gradient is not that of f, or "
        raise ValueError(
            f"The integrated gradients of row {row} add up to {values[row].sum():.4g}, but f "
            f"changes by {change[row]:.4g}: {cause}f has jumps, as tree models and predicted "
            "labels do. Use baseline_shapley, which needs no gradient."
        )
    source = "The given gradient"
    if gradient is None:
        source = "Central differences" if gradient_function is None else "PyTorch's gradients"
    max_error = absolute_errors.max()
    note = f"{source} at up to {node_count} nodes; values add up to within {max_error:.1g}."
    title = f"Integrated gradients of {hybrids.f.quantity}"
    return _build_attribution(points, title, note, "quadrature", values, base)


def _build_attribution(
    points: Points,
    title: str,
    note: str,
    method: str,
    values: Floats,
    base: Floats,
    stderr: Floats | None = None,
) -> Attribution:
    index, names = points.index, points.names
    has_single_baseline = points.baselines.row_count == 1
    return Attribution(
        title=title,
        notes=(note, f"The baseline gives {base[0]:z.4g}.") if has_single_baseline else (note,),
        values=pd.DataFrame(values, index, names),
        base=float(base[0]) if has_single_baseline else pd.Series(base, index, name="base"),
        method=method,
        data=points.to_frame(),
        stderr=None if stderr is None else pd.DataFrame(stderr, index, names),
    )
