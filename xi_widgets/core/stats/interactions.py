"""Score tests of pairs of features against an additive model of their cells.

The model is a least-squares or logistic regression on all the features at once. A model of the
pair alone would take the effect of a correlated third feature for an interaction.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
lazy from scipy.special import chdtrc, expit, fdtrc, xlogy

from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.stats.permutation_tests import FALSE_DISCOVERY_RATE
from xi_widgets.core.stats.selection.additive_model import MIN_VARIANCE
from xi_widgets.core.stats.selection.terms import MainTerm, Term, build_pair_term
from xi_widgets.utils.arrays import Floats, Ints

# Without noise, the binning error of an additive target is significant, but is below this share.
MIN_STRENGTH = 0.002
# The pairs among this many features are tested, and shown in the matrix of gains.
MAX_TESTED_FEATURES = 16

_INITIAL_COLUMN_COUNT = 3
_MAX_MAIN_COLUMNS = 400
_MAX_FITTED_INTERACTIONS = 5
# A unit normal prior on each coefficient keeps the fit finite where the classes are separable.
_RIDGE = 1.0
_MAX_ITERATIONS = 25
# Newton's method stops when its next step would lower the deviance by less than this.
_DEVIANCE_TOLERANCE = 0.05

type Pair = tuple[int, int]


class InteractionTest(NamedTuple):
    """`strength` is the share of the target's deviance that the interaction adds, less chance.

    `bic_gain` is its reduction of the BIC, which favours the simpler of two equivalent pairs.
    """

    strength: float
    p_value: float
    bic_gain: float


@dataclass(frozen=True, eq=False)
class Response:
    """The rows' `values`: standardised numbers or, if `is_logistic`, probabilities of a class.

    Attributes
    ----------
    weights
        The sample weights, with mean 1.
    trials
        The probability that the row has one of the two classes that are compared; else 1.
    buckets
        The rows' nearly independent buckets, numbered without gaps; None for independent rows.
    """

    values: Floats
    weights: Floats
    trials: Floats
    buckets: Ints | None
    is_logistic: bool

    def sum_by_bucket(self, values: Floats) -> Floats:
        """Return the (bucket_count, column_count) sums of (row_count, column_count) `values`."""
        assert self.buckets is not None
        bucket_count = int(self.buckets.max()) + 1
        return RowValues(values, values.shape[1]).sum_by_code(self.buckets, bucket_count)

    def compute_design_effect(self, values: Floats) -> float:
        """Return the variance of the column sums of `values`, relative to independent rows."""
        if self.buckets is None:
            return 1
        sums = self.sum_by_bucket(values - values.mean(axis=0))
        return max(float(np.sum(sums**2) / max(np.sum(values**2), MIN_VARIANCE)), 1)

    def compute_null_deviance(self) -> float:
        """Return the deviance of a constant prediction; for numbers, the sum of squares."""
        weights = self.weights * self.trials
        if not self.is_logistic:
            return float(weights.sum())
        mean = np.average(self.values, weights=weights)
        return float(-2 * weights.sum() * (xlogy(mean, mean) + xlogy(1 - mean, 1 - mean)))


@dataclass(frozen=True, eq=False)
class _Fit:
    """A generalised linear model on (row_count, column_count) `design`, whose first column is 1.

    Attributes
    ----------
    residuals, information
        By row, the first and the negated second derivative of the log-likelihood.
    inverse_factor
        The inverse Cholesky factor of the coefficients' information matrix. It omits the prior,
        whose shrinkage would otherwise be left for an interaction to correct.
    dispersion
        The residual variance of a numeric target; 1 for classes.
    """

    response: Response
    design: Floats
    coefficients: Floats
    residuals: Floats
    information: Floats
    inverse_factor: Floats
    dispersion: float

    @classmethod
    def from_design(cls, response: Response, design: Floats, start: Floats) -> Self:
        """Fit by Newton's method. `start` holds initial values of the leading coefficients."""
        weights, column_count = response.weights * response.trials, design.shape[1]
        coefficients = np.pad(start, (0, column_count - len(start)))
        ridge = np.append(MIN_VARIANCE, np.full(column_count - 1, _RIDGE))

        def compute_loss(candidate: Floats) -> float:
            linear = design @ candidate
            cumulant = np.logaddexp(0, linear) if response.is_logistic else linear**2 / 2
            return float(weights @ (cumulant - response.values * linear) + ridge @ candidate**2 / 2)

        for iteration in range(_MAX_ITERATIONS):
            means, information = design @ coefficients, weights
            if response.is_logistic:
                means = expit(means)
                information = weights * means * (1 - means)
            residuals = weights * (response.values - means)
            if response.is_logistic or not iteration:
                scaled = design * np.sqrt(information)[:, None]
                hessian = scaled.T @ scaled
            gradient = design.T @ residuals - ridge * coefficients
            step = np.linalg.solve(hessian + np.diag(ridge), gradient)
            if iteration and gradient @ step < _DEVIANCE_TOLERANCE:
                break
            loss = compute_loss(coefficients)
            while compute_loss(coefficients + step) > loss:
                step /= 2
            coefficients = coefficients + step
        # Not scipy.linalg: its BLAS threads and numpy's would compete for the cores.
        inverse = np.linalg.inv(np.linalg.cholesky(hessian + MIN_VARIANCE * np.eye(column_count)))
        dispersion = 1.0
        if not response.is_logistic:
            squares = residuals @ (response.values - means)
            dispersion = max(squares / max(len(design) - column_count, 1), MIN_VARIANCE)
        return cls(response, design, coefficients, residuals, information, inverse, dispersion)

    def add_columns(self, columns: Floats) -> Self:
        """Return the fit with these further (row_count, count) `columns`."""
        return self.from_design(self.response, np.hstack([self.design, columns]), self.coefficients)

    @cached_property
    def design_scores(self) -> Floats:
        """The gradient of the log-likelihood in the coefficients."""
        return np.asarray(self.residuals @ self.design)

    @cached_property
    def jackknife_residuals(self) -> Floats:
        """Each bucket's residuals under the fit to the other buckets, by one Newton step.

        The model's own residuals understate the variance between few, large clusters.
        """
        buckets, residuals = self.response.buckets, self.residuals.copy()
        assert buckets is not None
        weighted = self.design * self.information[:, None]
        hessian = weighted.T @ self.design + _RIDGE * np.eye(weighted.shape[1])
        for bucket in np.unique(buckets):
            rows = np.flatnonzero(buckets == bucket)
            design = self.design[rows]
            step = np.linalg.solve(hessian - weighted[rows].T @ design, residuals[rows] @ design)
            residuals[rows] += weighted[rows] @ step
        return residuals

    def compute_scores(self, codes: Ints, basis: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the efficient scores of the columns `basis[codes]`, and their information matrix.

        The third value holds the coefficients of the columns' projection on `design`.
        """
        design = RowValues(self.design, self.design.shape[1], self.information)
        design_sums = design.sum_by_code(codes, len(basis))
        covariance = design_sums.T @ basis
        projection = self.inverse_factor.T @ (self.inverse_factor @ covariance)
        gram = (basis.T * design_sums[:, 0]) @ basis - covariance.T @ projection
        scores = np.bincount(codes, self.residuals, len(basis)) @ basis
        return scores - self.design_scores @ projection, gram, projection


def find_leading_features(first: Ints, second: Ints) -> Ints:
    """Return the features of the pairs, in order of first appearance."""
    unique = np.unique_all(np.column_stack([first, second]).ravel())
    return np.asarray(unique.values[np.argsort(unique.indices)])


def compute_interaction_tests(
    response: Response, terms: Mapping[int, MainTerm], pairs: Sequence[Pair]
) -> list[InteractionTest]:
    """Test each of `pairs` against the additive model of all `terms`.

    A significant pair is tested again with the stronger ones in the model, so that a proxy of
    one of their features is not reported as well.
    """
    fit = _fit_main_effects(response, list(terms.values()))

    def build_term(index: int) -> Term:
        first, second = pairs[index]
        return _build_interaction_term(terms[first], terms[second], response)

    tests = [_test_term(fit, build_term(index))[0] for index in range(len(pairs))]
    fitted_count = 0
    for index in sorted(range(len(pairs)), key=lambda index: -tests[index].bic_gain):
        if tests[index].p_value >= FALSE_DISCOVERY_RATE:
            continue
        term = build_term(index)
        retest, column_count = _test_term(fit, term)
        tests[index] = retest._replace(p_value=max(retest.p_value, tests[index].p_value))
        is_clear = tests[index].p_value * len(pairs) < FALSE_DISCOVERY_RATE
        if is_clear and fitted_count < _MAX_FITTED_INTERACTIONS:
            fit = fit.add_columns(term.basis[:, :column_count][term.codes])
            fitted_count += 1
    return tests


def _fit_main_effects(response: Response, terms: Sequence[MainTerm]) -> _Fit:
    """Fit each term's leading columns, then twice add as many more as AIC supports."""
    counts = [min(_INITIAL_COLUMN_COUNT, term.basis.shape[1]) for term in terms]
    columns = [term.basis[:, :count][term.codes] for term, count in zip(terms, counts, strict=True)]
    design = np.column_stack([np.ones(len(response.values)), *columns])
    fit = _Fit.from_design(response, design, np.zeros(1))
    for _ in range(2):
        columns, free_count = [], _MAX_MAIN_COLUMNS - fit.design.shape[1]
        for index, term in enumerate(terms):
            remaining = term.basis[:, counts[index] : counts[index] + max(free_count, 0)]
            if not remaining.size:
                continue
            scores, gram, _ = fit.compute_scores(term.codes, remaining)
            factor = np.linalg.cholesky(gram + _RIDGE * np.eye(len(gram)))
            effect = response.compute_design_effect(remaining[term.codes] * fit.residuals[:, None])
            benefits = np.cumsum(np.linalg.solve(factor, scores) ** 2 / fit.dispersion - 2 * effect)
            if count := int(np.append(0, benefits).argmax()):
                columns.append(remaining[:, :count][term.codes])
                counts[index] += count
                free_count -= count
        if columns:
            fit = fit.add_columns(np.hstack(columns))
    return fit


def _build_interaction_term(first: MainTerm, second: MainTerm, response: Response) -> Term:
    """Return the pair's products, less every function of one feature's cells alone."""
    term = build_pair_term(first, second, response.weights * response.trials)
    first_count, second_count = len(first.pair_factor[1]), len(second.pair_factor[1])
    indicators = np.hstack(
        [
            np.eye(first_count).repeat(second_count, 0),
            np.tile(np.eye(second_count), (first_count, 1)),
        ]
    )
    weighted = indicators.T * term.shares
    main_effects = np.linalg.pinv(weighted @ indicators, 1e-10, True) @ (weighted @ term.basis)
    return replace(term, basis=term.basis - indicators @ main_effects)


def _test_term(fit: _Fit, term: Term) -> tuple[InteractionTest, int]:
    """Return the best test of the term's nested sets of columns, and the size of the strongest."""
    scores, gram, projection = fit.compute_scores(term.codes, term.basis)
    p_values, transforms, gains, bic_gains = [], [], [], []
    for count in term.column_counts:
        variances, vectors = np.linalg.eigh(gram[:count, :count])
        is_kept = variances > MIN_VARIANCE * len(fit.design)
        transform = vectors[:, is_kept] / np.sqrt(variances[is_kept])
        statistic, rank = np.sum((scores[:count] @ transform) ** 2), int(is_kept.sum())
        p_values.append(float(chdtrc(max(rank, 1), statistic / fit.dispersion)))
        transforms.append(transform)
        gains.append(statistic - rank * fit.dispersion)
        bic_gains.append(statistic / fit.dispersion - rank * np.log(len(fit.design)))
    strength = max(*gains, 0) / fit.response.compute_null_deviance()
    min_p_value = 1.0
    # The costly robust test only raises a p-value, so sets above the minimum so far are skipped.
    for index in np.argsort(p_values).tolist() if strength >= MIN_STRENGTH else []:
        p_value, transform, count = p_values[index], transforms[index], term.column_counts[index]
        if p_value < min_p_value and p_value * len(p_values) < FALSE_DISCOVERY_RATE:
            columns = (term.basis[:, :count] @ transform)[term.codes]
            columns -= fit.design @ (projection[:, :count] @ transform)
            p_value = max(p_value, _compute_robust_p_value(fit, columns))
        min_p_value = min(min_p_value, p_value)
    test = InteractionTest(min(strength, 1), min(min_p_value * len(p_values), 1), max(bic_gains))
    return test, term.column_counts[int(np.argmax(gains))]


def _compute_robust_p_value(fit: _Fit, columns: Floats) -> float:
    """Return the p-value of `columns`, which are orthogonal to the model, for unequal variances.

    In each direction the variance is the larger of the model's and the sandwich estimate. On
    dependent rows, Hotelling's test of the buckets' sums must agree.
    """
    response, (row_count, rank) = fit.response, columns.shape
    model_variances = fit.dispersion * fit.information * response.weights
    variances, vectors = np.linalg.eigh((columns.T * model_variances) @ columns)
    is_kept = variances > MIN_VARIANCE * variances.max()
    scores = columns @ (vectors[:, is_kept] / np.sqrt(variances[is_kept])) * fit.residuals[:, None]
    variances, vectors = np.linalg.eigh(scores.T @ scores)
    variances *= row_count / max(row_count - fit.design.shape[1], 1)
    statistic = np.sum((scores.sum(axis=0) @ vectors) ** 2 / np.maximum(variances, 1))
    p_value = float(chdtrc(rank, statistic))
    if response.buckets is None:
        return p_value
    sums = response.sum_by_bucket(columns * fit.jackknife_residuals[:, None])
    if (degrees := len(sums) - rank) < 1:
        return 1
    sums -= sums.mean(axis=0)
    total = fit.residuals @ columns
    statistic = total @ np.linalg.lstsq(sums.T @ sums, total)[0] * degrees / (rank * len(sums))
    return max(p_value, float(fdtrc(rank, degrees, max(statistic, 0))))
