"""The exact mean, variance and third moment of tr(A P W Pᵀ) over all permutation matrices P.

A and W are symmetric with zero row sums. A averages over cells, and W holds the inner products
of the standardised row vectors. Each enters through a few sums only, so neither is formed.
This is the moment-matching test of Kazi-Aoual, Hitier, Sabatier and Lebreton (1995), "Refined
approximations to permutation tests for multivariate inference".
"""

from dataclasses import dataclass

import numpy as np

from xi_widgets.utils.arrays import Floats, Ints, make_chunk_slices, sum_groups

# A power of Σ a_ij w_P(i)P(j) falls into patterns of equal indices. Each line is one pattern:
# its distinct indices, the ways in which it arises, and its sum over distinct indices as a
# combination of the invariants of a matrix with trace 0 (by Möbius inversion).
type _Pattern = tuple[int, int, tuple[int, ...]]

_SECOND_MOMENT_PATTERNS: tuple[_Pattern, ...] = (  # of squares, diagonal_squares
    (1, 1, (0, 1)),  # ii ii
    (2, 4, (0, -1)),  # ii ij
    (2, 1, (0, -1)),  # ii jj
    (2, 2, (1, -1)),  # ij ij
    (3, 2, (0, 2)),  # ii jk
    (3, 4, (-1, 2)),  # ij ik
    (4, 1, (2, -6)),  # ij kl
)
_THIRD_MOMENT_PATTERNS: tuple[_Pattern, ...] = (  # of Invariants' last five fields
    (1, 1, (0, 1, 0, 0, 0)),  # ii ii ii
    (2, 6, (0, -1, 0, 0, 0)),  # ii ii ij
    (2, 3, (0, -1, 0, 0, 0)),  # ii ii jj
    (2, 12, (0, -1, 0, 1, 0)),  # ii ij ij
    (2, 6, (0, -1, 0, 0, 1)),  # ii ij jj
    (2, 4, (0, -1, 1, 0, 0)),  # ij ij ij
    (3, 3, (0, 2, 0, 0, 0)),  # ii ii jk
    (3, 12, (0, 2, 0, -1, 0)),  # ii ij ik
    (3, 24, (0, 2, 0, -1, -1)),  # ii ij jk
    (3, 12, (0, 2, 0, 0, -1)),  # ii ij kk
    (3, 1, (0, 2, 0, 0, 0)),  # ii jj kk
    (3, 6, (0, 2, 0, -2, 0)),  # ii jk jk
    (3, 24, (0, 2, -1, -1, 0)),  # ij ij ik
    (3, 8, (1, 2, 0, -3, 0)),  # ij ik jk
    (4, 12, (0, -6, 0, 2, 2)),  # ii ij kl
    (4, 3, (0, -6, 0, 0, 2)),  # ii jj kl
    (4, 12, (0, -6, 0, 3, 2)),  # ii jk jl
    (4, 6, (0, -6, 2, 4, 0)),  # ij ij kl
    (4, 8, (0, -6, 2, 3, 0)),  # ij ik il
    (4, 24, (-1, -6, 1, 5, 1)),  # ij ik jl
    (5, 3, (0, 24, 0, -8, -8)),  # ii jk lm
    (5, 12, (2, 24, -4, -16, -4)),  # ij ik lm
    (6, 1, (-8, -120, 16, 72, 24)),  # ij kl mn
)

# Σ w_ij³ takes a pass over pairs of rows, or over triples of coordinates.
_MAX_CUBE_OPERATIONS = 400_000_000
_CUBE_SAMPLE_SIZE = 1_500
_CHUNK_ROWS = 4096


@dataclass(frozen=True)
class Invariants:
    """The sums through which a matrix enters the moments. Each has one value per matrix."""

    trace: Floats  # Σ a_ii
    squares: Floats  # Σ a_ij²
    diagonal_squares: Floats  # Σ a_ii²
    sum_ij_jk_ki: Floats  # Σ a_ij a_jk a_ki
    diagonal_cubes: Floats  # Σ a_ii³
    cubes: Floats  # Σ a_ij³
    sum_ii_ij_ij: Floats  # Σ a_ii a_ij²
    sum_ii_ij_jj: Floats  # Σ a_ii a_ij a_jj


def compute_cell_invariants(
    row_counts: Ints | Floats, offsets: Ints, scale: float = 1.0
) -> Invariants:
    """Return each feature's invariants of scale · ([same cell] / cell row count − 1 / N)."""
    n = np.asarray(row_counts, dtype=float)
    row_count = n[: offsets[1]].sum()
    rank = np.diff(offsets) - 1.0
    diagonal = 1 / n - 1 / row_count
    squared = n * diagonal * diagonal
    diagonal_squares = sum_groups(squared, offsets)
    between_cells = sum_groups(n * (row_count - n), offsets) / row_count**3
    return Invariants(
        trace=scale * rank,
        squares=scale**2 * rank,
        diagonal_squares=scale**2 * diagonal_squares,
        sum_ij_jk_ki=scale**3 * rank,
        diagonal_cubes=scale**3 * sum_groups(squared * diagonal, offsets),
        cubes=scale**3 * (sum_groups(squared * diagonal * n, offsets) - between_cells),
        sum_ii_ij_ij=scale**3 * diagonal_squares,
        sum_ii_ij_jj=scale**3 * (diagonal_squares - rank**2 / row_count),
    )


def compute_gram_matrix(points: Floats, mass: Floats) -> Floats:
    """Return Σ mass · z zᵀ over the rows z of `points`, without a temporary of their size."""
    gram = np.zeros((points.shape[1],) * 2)
    for chunk in make_chunk_slices(len(points), 1, _CHUNK_ROWS):
        gram += (points[chunk].T * mass[chunk]) @ points[chunk]
    return gram


def compute_vector_invariants(points: Floats, masses: dict[int, Floats]) -> Invariants:
    """Return the invariants of w_ij = z_i · z_j, where each z is a multiple of one of `points`.

    The z sum to 0. `masses[r]` holds, by point, the sum of its multiples to the power r.
    """
    norms = np.einsum("ic,ic->i", points, points)
    gram = compute_gram_matrix(points, masses[2])
    chunks = (points[chunk] for chunk in make_chunk_slices(len(points), 1, _CHUNK_ROWS))
    gram_norms = np.concatenate([np.einsum("ic,ic->i", each @ gram, each) for each in chunks])
    third_moment_vector = (masses[3] * norms) @ points
    sums = (
        np.trace(gram),
        np.sum(gram * gram),
        masses[4] @ norms**2,
        np.sum(gram @ gram * gram),
        masses[6] @ norms**3,
        _sum_cubed_products(points, masses[3], norms),
        (masses[4] * norms) @ gram_norms,
        third_moment_vector @ third_moment_vector,
    )
    return Invariants(*np.array(sums)[:, None])


def compute_permutation_moments(a: Invariants, w: Invariants, row_count: int) -> Floats:
    """Return the statistic's mean, variance and third central moment, as three rows."""
    if row_count < 2:
        return np.zeros((3, len(a.trace)))
    a_second, a_third = _remove_trace(a, row_count)
    w_second, w_third = _remove_trace(w, row_count)
    return np.stack(
        [
            a.trace * w.trace / (row_count - 1),
            _compute_moment(_SECOND_MOMENT_PATTERNS, a_second, w_second, row_count),
            _compute_moment(_THIRD_MOMENT_PATTERNS, a_third, w_third, row_count),
        ]
    )


def _compute_moment(patterns: tuple[_Pattern, ...], a: Floats, w: Floats, row_count: int) -> Floats:
    """Return a central moment: the sum over index patterns of their expected products."""
    form = np.zeros((len(a), len(w)))
    for index_count, multiplicity, combination in patterns:
        if index_count <= row_count:
            falling_factorial = np.prod(row_count - np.arange(index_count, dtype=float))
            form += multiplicity / falling_factorial * np.outer(combination, combination)
    return np.asarray(np.sum(a * (form @ w), axis=0))


def _remove_trace(a: Invariants, row_count: int) -> tuple[Floats, Floats]:
    """Return the invariants of A − shift · (I − 1/N), which changes only the statistic's mean."""
    n = float(row_count)
    shift, mean = a.trace / (n - 1), a.trace / n
    off_diagonal_shift = shift / n
    diagonal_squares = a.diagonal_squares - n * mean**2
    diagonal_cubes = a.diagonal_cubes - 3 * mean * a.diagonal_squares + 2 * n * mean**3
    off_diagonal_cubes = (
        (a.cubes - a.diagonal_cubes)
        + 3 * off_diagonal_shift * (a.squares - a.diagonal_squares)
        - 3 * off_diagonal_shift**2 * a.trace
        + n * (n - 1) * off_diagonal_shift**3
    )
    second = [a.squares - shift * a.trace, diagonal_squares]
    third = [
        a.sum_ij_jk_ki - 3 * shift * a.squares + 2 * shift**2 * a.trace,
        diagonal_cubes,
        off_diagonal_cubes + diagonal_cubes,
        a.sum_ii_ij_ij - mean * a.squares - 2 * shift * diagonal_squares,
        a.sum_ii_ij_jj - shift * diagonal_squares,
    ]
    return np.stack(second), np.stack(third)


def _sum_cubed_products(points: Floats, mass: Floats, norms: Floats) -> float:
    """Return Σ m_i m_j (z_i · z_j)³: exact, or estimated from a sample of many long vectors."""
    point_count, dimension = points.shape
    if point_count * dimension**3 <= _MAX_CUBE_OPERATIONS and dimension**2 < point_count:
        return float(sum(np.sum(((points.T * (mass * z)) @ points) ** 2) for z in points.T))
    diagonal = mass**2 @ norms**3
    if point_count > _CUBE_SAMPLE_SIZE:
        chosen, inclusion_probability = _sample_proportional_to_size(
            mass * norms**1.5, points @ np.sqrt(np.arange(dimension) + 2)
        )
        points, mass = points[chosen], mass[chosen] / inclusion_probability
    products = points @ points.T
    np.fill_diagonal(products, 0)
    return float(diagonal + mass @ (products * products * products) @ mass)


def _sample_proportional_to_size(size: Floats, key: Floats) -> tuple[Ints, Floats]:
    """Return a systematic sample along `key` and its inclusion probabilities, in any row order."""
    order = np.argsort(key)
    inclusion_probability = np.minimum(size[order] * _CUBE_SAMPLE_SIZE / size.sum(), 1)
    is_sampled = np.diff(np.floor(np.cumsum(inclusion_probability) + 0.5), prepend=0) > 0
    return order[is_sampled], inclusion_probability[is_sampled]
