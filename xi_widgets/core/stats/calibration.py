"""A model's forecasts beside the observed targets, and their monotone recalibration."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
lazy from scipy.optimize import isotonic_regression, minimize

from xi_widgets.core.counting.targets import (
    RegressionTargets,
    Targets,
    get_probabilities,
    get_true_labels,
)
from xi_widgets.core.stats.quantiles import estimate_sparsity
from xi_widgets.utils.arrays import Array, Floats, Ints, divide_or_zero

type Rows = Ints | slice

ALL_ROWS = slice(None)

# With this many rows, the error of a fitted calibration is far below any reported gap.
_MAX_FIT_ROWS = 30_000
_MAX_FIT_VALUES = 600_000
_BIN_COUNT = 10
_MIN_BIN_ROWS = 20
_MIN_PROBABILITY = 1e-15
_OUTLIER_DISTANCE = 50  # times the range of the central 98%


@dataclass(frozen=True)
class TargetScaler:
    """Divides numeric targets by `unit`, so that squares cannot overflow, and clips outliers.

    For a model of a quantile, `sparsity` is the reciprocal density of the scaled residuals.
    """

    unit: float = 1.0
    low: float = -np.inf
    high: float = np.inf
    sparsity: float = 1.0

    @classmethod
    def from_targets(cls, targets: Targets) -> Self:
        """Choose bounds far outside the bulk of the values, so that only outliers are clipped."""
        if not isinstance(targets, RegressionTargets):
            return cls()
        arrays = [
            numbers
            for numbers in (targets.true_values, targets.predicted_values)
            if numbers is not None
        ]
        low, high = _compute_central_range(arrays, 0.01)
        # A long tail can hold much of the mean. Only values far beyond it are outliers.
        margin = _OUTLIER_DISTANCE * (high - low)
        if 0 < margin < np.inf:
            low, high = _compute_central_range(
                [n[(n >= low - margin) & (n <= high + margin)] for n in arrays], 0.001
            )
        if high <= low:
            low, high = min(float(n.min()) for n in arrays), max(float(n.max()) for n in arrays)
        # Division by a power of two is exact.
        unit = math.ldexp(0.5, math.frexp(max(abs(low), abs(high)))[1])
        low, high = low / unit, high / unit
        scaler = cls(unit, low - 3 * (high - low), high + 3 * (high - low))
        if targets.quantile is None:
            return scaler
        errors = scaler(arrays[1]) - scaler(arrays[0])
        return replace(scaler, sparsity=estimate_sparsity(errors, targets.quantile))

    def __call__(self, numbers: Array) -> Floats:
        with np.errstate(over="ignore"):
            return np.clip(np.asarray(numbers, dtype=np.float64) / self.unit, self.low, self.high)


IDENTITY_SCALER = TargetScaler()


def _compute_central_range(arrays: list[Floats], tail: float) -> tuple[float, float]:
    """Return bounds that exclude at most the share `tail` of each array at either end."""
    return (
        min(float(np.quantile(numbers, tail, method="higher")) for numbers in arrays),
        max(float(np.quantile(numbers, 1 - tail, method="lower")) for numbers in arrays),
    )


@dataclass(frozen=True, eq=False)
class Forecasts:
    """(columns, rows) arrays: one-hot classes and probabilities, or values and predictions.

    For a prediction q of the τ-quantile, `observed` is q + sparsity · (τ − 1[y ≤ q]): the recentred
    influence function, whose mean is q exactly where the model is right.
    """

    observed: Floats
    expected: Floats
    weights: Floats
    is_classification: bool

    @staticmethod
    def is_available(targets: Targets) -> bool:
        """Return whether `targets` has a true target and a predicted distribution of it."""
        return targets.y_true is not None and targets.proba is not None

    @classmethod
    def from_targets(
        cls, targets: Targets, scaler: TargetScaler = IDENTITY_SCALER, rows: Rows = ALL_ROWS
    ) -> Self:
        """Return the forecasts of these rows, with numeric values transformed by `scaler`."""
        weights = (np.ones(targets.row_count) if targets.weights is None else targets.weights)[rows]
        if isinstance(targets, RegressionTargets):
            assert targets.true_values is not None
            assert targets.predicted_values is not None
            value, prediction = (
                scaler(targets.true_values[rows]),
                scaler(targets.predicted_values[rows]),
            )
            if targets.quantile is not None:
                is_covered = targets.true_values[rows] <= targets.predicted_values[rows]
                value = prediction + scaler.sparsity * (targets.quantile - is_covered)
            return cls(value[None], prediction[None], weights, is_classification=False)
        observed, expected = (
            np.ascontiguousarray(row_values.take_rows(rows).to_vectors().T, dtype=np.float64)
            for row_values in (get_true_labels(targets), get_probabilities(targets))
        )
        return cls(observed, expected, weights, is_classification=True)

    @property
    def residuals(self) -> Floats:
        return self.observed - self.expected

    @property
    def is_hard(self) -> bool:
        """Whether over 75% of rows give one class probability 1, and so are effectively labels."""
        return self.is_classification and bool(np.mean(self.expected.max(axis=0) > 1 - 1e-9) > 0.75)

    def compute_mean(self, values: Floats) -> Floats:
        """Return the weighted mean over rows, by column."""
        return np.asarray(values @ self.weights / self.weights.sum())

    def compute_variance(self, values: Floats) -> Floats:
        """Return the weighted variance over rows, by column."""
        return self.compute_mean((values - self.compute_mean(values)[:, None]) ** 2)

    def drop_redundant_class(self) -> Self:
        """Drop the first of two classes, which the second determines."""
        if len(self.observed) != 2:
            return self
        return replace(self, observed=self.observed[1:], expected=self.expected[1:])


def choose_sample_rows(targets: Targets, seed: int) -> Ints:
    """Return the indices of a sample of rows that is large enough to fit a calibration."""
    column_count = 1 if targets.task.is_numeric else get_true_labels(targets).class_count
    sample_size = min(_MAX_FIT_ROWS, max(_MAX_FIT_VALUES // column_count, 50 * column_count))
    if targets.row_count <= sample_size:
        return np.arange(targets.row_count)
    rows = np.random.default_rng(seed).choice(targets.row_count, sample_size, replace=False)
    return np.sort(rows)


def assign_calibration_bins(values: Floats) -> Ints:
    """Return ordered bin codes from quantile and equal-width edges, merged to 20 rows or more."""
    steps = np.linspace(0, 1, _BIN_COUNT + 1)[1:-1]
    edges = np.union1d(np.quantile(values, steps), values.min() + steps * np.ptp(values))
    bins = np.searchsorted(edges, values)
    row_counts = np.bincount(bins)
    is_bin_start, pending_count = np.zeros(len(row_counts), dtype=np.int64), 0
    for index, count in enumerate(row_counts.tolist()):
        if min(pending_count, int(row_counts[index:].sum())) >= _MIN_BIN_ROWS:
            is_bin_start[index], pending_count = 1, 0
        pending_count += count
    return np.cumsum(is_bin_start)[bins]


@dataclass(frozen=True, eq=False)
class Recalibration:
    """A slope and a shift per column, followed by an isotonic correction.

    For classes the first step is softmax(slope · log p + shift), temperature scaling with a bias,
    which inverts class weights and over- or underconfidence. For numbers it is a linear fit.
    """

    slope: float
    shifts: Floats
    curves: tuple[tuple[Floats, Floats], ...] = ()
    min_probability: float = _MIN_PROBABILITY

    @classmethod
    def fit(cls, forecasts: Forecasts) -> Self:
        """Fit the map from the expected values of `forecasts` to the observed ones."""
        if forecasts.is_classification:
            # In a forest of ten trees, a probability of 0 means "below 0.1".
            smallest = forecasts.expected[forecasts.expected > 0].min()
            min_probability = max(float(smallest) / 4, _MIN_PROBABILITY)
            scores = np.log(np.maximum(forecasts.expected, min_probability))
            slope, shifts = fit_softmax(scores, forecasts)
            parametric = cls(slope, shifts, min_probability=min_probability)
        else:
            parametric = cls(*_fit_line(forecasts))
        adjusted = parametric(forecasts)
        pairs = zip(adjusted.observed, adjusted.expected, strict=True)
        return replace(
            parametric, curves=tuple(_fit_curve(*pair, adjusted.weights) for pair in pairs)
        )

    def __call__(self, forecasts: Forecasts) -> Forecasts:
        """Return the recalibrated forecasts, without a redundant class."""
        expected = forecasts.expected
        if forecasts.is_classification:
            scores = np.log(np.maximum(expected, self.min_probability))
            expected = _compute_softmax(self.slope * scores + self.shifts[:, None])[0]
        else:
            expected = self.slope * expected + self.shifts[:, None]
        result = replace(forecasts, expected=expected).drop_redundant_class()
        for column, curve in zip(result.expected, self.curves, strict=False):
            column += np.interp(column, *curve)
        if forecasts.is_classification:
            result.expected.clip(0, 1, out=result.expected)
        return result


def _compute_softmax(scores: Floats) -> tuple[Floats, Floats]:
    """Return the softmax over the first axis, and each row's log-normaliser."""
    top = scores.max(axis=0)
    powers = np.exp(scores - top)
    total = powers.sum(axis=0)
    return powers / total, top + np.log(total)


def fit_softmax(scores: Floats, forecasts: Forecasts) -> tuple[float, Floats]:
    """Fit slope and shifts by maximum likelihood, with a weak penalty for separable classes."""
    scores = scores - scores.mean(axis=0)
    scale = max(float(scores.std()), 1e-12)
    scores /= scale
    start = np.zeros(len(scores) + 1)
    start[0] = scale
    penalty = 0.01 / scores.shape[1]

    def compute_loss(parameters: Floats) -> tuple[float, Floats]:
        logits = parameters[0] * scores + parameters[1:, None]
        proba, log_total = _compute_softmax(logits)
        errors = proba - forecasts.observed
        gradient = np.append(
            forecasts.compute_mean(errors * scores).sum(), forecasts.compute_mean(errors)
        )
        value = forecasts.compute_mean(log_total - (logits * forecasts.observed).sum(axis=0))
        change = parameters - start
        return float(value + penalty * (change @ change) / 2), gradient + penalty * change

    options = {"gtol": 1e-4, "maxiter": 50}
    parameters = minimize(compute_loss, start, jac=True, method="L-BFGS-B", options=options).x
    return float(parameters[0]) / scale, parameters[1:]


def _fit_line(forecasts: Forecasts) -> tuple[float, Floats]:
    """Return the weighted least-squares slope and intercept of observed on expected."""
    observed, expected = (
        forecasts.compute_mean(forecasts.observed),
        forecasts.compute_mean(forecasts.expected),
    )
    product = forecasts.compute_mean(
        (forecasts.expected - expected) * (forecasts.observed - observed)
    )
    varies = np.ptp(forecasts.expected) > 0
    slope = (
        float(divide_or_zero(product, forecasts.compute_variance(forecasts.expected))[0])
        if varies
        else 0.0
    )
    return slope, observed - slope * expected


def _fit_curve(observed: Floats, expected: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return knots and corrections of an isotonic fit, which cannot absorb a U-shaped effect."""
    bins = assign_calibration_bins(expected)
    weight = np.bincount(bins, weights)
    knots = np.bincount(bins, weights * expected) / weight
    means = isotonic_regression(np.bincount(bins, weights * observed) / weight, weights=weight).x
    return knots, means - knots
