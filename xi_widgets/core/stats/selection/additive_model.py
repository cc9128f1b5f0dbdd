"""Weighted least squares on terms, from their cross tables, and the score test of a new term."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
lazy from scipy.special import chdtrc

from xi_widgets.core.counting.row_values import RowValues
from xi_widgets.core.stats.selection.terms import Term
from xi_widgets.utils.arrays import Floats, make_chunk_slices
from xi_widgets.utils.histogram import count_indices

# Columns and the target have variances near 1, so a smaller eigenvalue is rounding error.
MIN_VARIANCE = 1e-7
_CHUNK_VALUES = 1 << 18


@dataclass(frozen=True, eq=False)
class Regression:
    """A centred (row_count, column_count) `target` of total variance 1, and weights of mean 1."""

    target: Floats
    weights: Floats | None
    _covariances: dict[tuple[tuple[int, ...], ...], Floats] = field(default_factory=dict)

    @property
    def row_count(self) -> int:
        return len(self.target)

    def apply_weights(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights[:, None]

    def compute_covariance(self, term: Term, values: Floats) -> Floats:
        """Return the covariance of the term's columns with (row_count, column_count) `values`."""
        if values.shape[1] == 1:
            sums = count_indices(term.codes, self.apply_weights(values)[:, 0], len(term.basis))
            sums = sums[:, None]
        else:
            row_values = RowValues(values, values.shape[1], self.weights)
            sums = row_values.sum_by_code(term.codes, len(term.basis))
        return np.asarray(term.basis.T @ sums / self.row_count)

    def get_target_covariance(self, term: Term) -> Floats:
        if (key := (term.features,)) not in self._covariances:
            self._covariances[key] = self.compute_covariance(term, self.target)
        return self._covariances[key]

    def get_term_covariance(self, first: Term, second: Term) -> Floats:
        """Return the cached covariance of the columns of `first` with those of `second`."""
        if first.features > second.features:
            return self.get_term_covariance(second, first).T
        if (key := (first.features, second.features)) not in self._covariances:
            labels = RowValues(second.codes, len(second.basis), self.weights)
            table = labels.sum_by_code(first.codes, len(first.basis))
            self._covariances[key] = first.basis.T @ table @ second.basis / self.row_count
        return self._covariances[key]


@dataclass(frozen=True, eq=False)
class Extension:
    """A term's leading columns, made orthonormal and orthogonal to a model's.

    Attributes
    ----------
    transform
        (term columns, rank): maps the term's columns to the new ones, before the projection.
    projection
        (model rank, rank): the part of those that the model's orthonormal columns explain.
    coefficients
        (rank, target columns): the covariance of the new columns with the target.
    overlap
        The share of the variance of the term's columns that the model explains.
    """

    term: Term
    transform: Floats
    projection: Floats
    coefficients: Floats
    overlap: float

    @property
    def rank(self) -> int:
        return len(self.coefficients)


@dataclass(frozen=True, eq=False)
class AdditiveModel:
    """The fit of `terms`. `transform` maps their stacked columns to orthonormal ones."""

    regression: Regression
    terms: tuple[Term, ...]
    transform: Floats
    coefficients: Floats

    @classmethod
    def from_regression(cls, regression: Regression) -> Self:
        """Return the model without terms."""
        return cls(regression, (), np.zeros((0, 0)), np.zeros((0, regression.target.shape[1])))

    @property
    def rank(self) -> int:
        return len(self.coefficients)

    def add_terms(self, *terms: Term) -> Self:
        model = self
        for term in terms:
            [new] = model.compute_extensions(term, term.column_counts[-1:])
            transform = np.block(
                [
                    [model.transform, -model.transform @ new.projection],
                    [np.zeros((len(new.transform), model.rank)), new.transform],
                ]
            )
            coefficients = np.vstack([model.coefficients, new.coefficients])
            model = replace(
                model, terms=(*model.terms, term), transform=transform, coefficients=coefficients
            )
        return model

    def compute_extensions(self, term: Term, column_counts: tuple[int, ...]) -> list[Extension]:
        """Return the extension by each number of the term's leading columns."""
        blocks = [self.regression.get_term_covariance(other, term) for other in self.terms]
        projection = self.transform.T @ np.vstack([np.zeros((0, len(term.gram))), *blocks])
        gram = term.gram - projection.T @ projection
        covariance = self.regression.get_target_covariance(term) - projection.T @ self.coefficients
        extensions = []
        for count in column_counts:
            variances, vectors = np.linalg.eigh(gram[:count, :count])
            is_kept = variances > MIN_VARIANCE
            transform = vectors[:, is_kept] / np.sqrt(variances[is_kept])
            total = max(np.trace(term.gram[:count, :count]), MIN_VARIANCE)
            extensions.append(
                Extension(
                    term,
                    transform,
                    projection[:, :count] @ transform,
                    transform.T @ covariance[:count],
                    float(1 - variances.sum() / total),
                )
            )
        return extensions

    @cached_property
    def residuals(self) -> Floats:
        return self.regression.target - self._predict(self.coefficients, slice(None))

    @cached_property
    def noise(self) -> Floats:
        """The covariance matrix of the coefficients of a column that has no effect."""
        weighted, row_count = self.regression.apply_weights(self.residuals), len(self.residuals)
        return np.asarray(weighted.T @ weighted / (row_count * max(row_count - 1 - self.rank, 1)))

    @cached_property
    def explained_share(self) -> float:
        """The share of the target's variance that is explained, less chance (adjusted R²)."""
        return float(np.sum(self.coefficients**2) - self.rank * np.trace(self.noise))

    @cached_property
    def whitening(self) -> tuple[Floats, int]:
        """The symmetric inverse square root of `noise`, and its rank.

        Symmetry keeps each coordinate close to one class, as `compute_robust_p_value` requires.
        """
        variances, vectors = np.linalg.eigh(self.noise)
        is_kept = variances * len(self.residuals) > MIN_VARIANCE
        vectors = vectors[:, is_kept]
        return (vectors / np.sqrt(variances[is_kept])) @ vectors.T, int(is_kept.sum())

    def compute_gain(self, extension: Extension, penalty: float = 1) -> float:
        """Return the share of variance that `extension` adds, less `penalty` times chance."""
        chance = extension.rank * np.trace(self.noise)
        return float(np.sum(extension.coefficients**2) - penalty * chance)

    def compute_p_value(self, extension: Extension) -> float:
        """Return the score test's p-value if all rows have the same residual variance."""
        whitening, rank = self.whitening
        statistic = np.sum((extension.coefficients @ whitening) ** 2)
        return float(chdtrc(max(extension.rank * rank, 1), statistic))

    def compute_robust_p_value(self, extension: Extension) -> float:
        """Return the p-value under the larger of the pooled and the sandwich variance.

        The larger is taken in each direction. The pooled variance alone fails where a few rows of
        a rare class share a cell, and the sandwich variance where a cell has none of them.
        """
        (whitening, rank), row_count = self.whitening, len(self.residuals)
        term, column_count = extension.term, extension.rank
        cell_values = term.basis[:, : len(extension.transform)] @ extension.transform
        scale = np.sqrt(row_count * max(row_count - 1 - self.rank, 1))
        residuals = self.regression.apply_weights(self.residuals) @ (whitening / scale)
        covariances = np.zeros((len(whitening), column_count, column_count))
        for rows in make_chunk_slices(row_count, column_count, _CHUNK_VALUES):
            columns = cell_values.take(term.codes[rows], axis=0)
            columns -= self._predict(extension.projection, rows)
            for covariance, residual in zip(covariances, residuals[rows].T, strict=True):
                scores = columns * residual[:, None]
                covariance += scores.T @ scores
        variances, vectors = np.linalg.eigh(covariances)
        deviations = np.einsum("cij,ic->cj", vectors, extension.coefficients @ whitening)
        # Where the classes' residuals sum to 0, a coordinate's pooled variance is below 1.
        pooled = np.diag(whitening @ self.noise @ whitening)[:, None]
        inflation = np.maximum(variances / np.maximum(pooled, MIN_VARIANCE), 1)
        return float(chdtrc(max(column_count * rank, 1), np.sum(deviations**2 / inflation)))

    def _predict(self, coefficients: Floats, rows: slice) -> Floats:
        """Return the orthonormal columns at `rows`, times `coefficients`."""
        stacked, start = self.transform @ coefficients, 0
        values = np.zeros((len(self.regression.target[rows]), coefficients.shape[1]))
        for term in self.terms:
            stop = start + term.basis.shape[1]
            values += (term.basis @ stacked[start:stop]).take(term.codes[rows], axis=0)
            start = stop
        return values
