"""Confidence intervals for the cells' true ξ, by test inversion along a path of tables.

The estimate is biased upward, so percentile bootstrap intervals miss weak features. Instead,
each table on a path from independence through the observed table is tested as the true table,
and is kept if samples from it are compatible with the observed ξ.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np
lazy from scipy import special

from xi_widgets.core.stats.bootstrap import resample_table
from xi_widgets.core.stats.sampling_model import TableSamplingModel, compute_stratum_distribution
from xi_widgets.utils import tuning
from xi_widgets.utils.arrays import Floats, divide_or_zero, make_chunk_slices

_MAX_DRAWS = 160
_MIN_DRAWS = 48
_TARGET_DRAWN_ENTRIES = 20_000
# In larger tables ξ is mostly chance, and a normal bound is about as tight as the search.
_MAX_SEARCH_CELLS = 2_000
_MAX_SEARCH_ENTRIES = 60_000

# A maximum over classes is biased where classes tie. Noise breaks the ties in the observed table,
# so samples from it miss about this much bias per unit that they show.
_TIE_BIAS = 0.7

_MAX_SEARCH_STEPS = 5
_SEARCH_TOLERANCE = 0.1  # standard deviations
_SHRINKAGE_FACTORS = np.append(np.geomspace(1, 0.002, 14), 0)
_SCALING_FACTORS = np.concatenate([np.linspace(0, 1, 7), 1 + np.geomspace(0.03, 8, 8)])


def compute_interval(
    model: TableSamplingModel,
    chance: float | None,
    p_value: float,
    level: float,
    seed: int,
    scale_error: float = 0,
) -> tuple[float, float]:
    """Return the lowest and highest true ξ that are compatible with the observed table.

    `chance` and `p_value` are the feature's; they fix the independence end of the path, where the
    distribution of ξ is known. A `chance` of None is taken from samples of the independence table.
    `scale_error` is a relative standard error common to all cells.
    """
    cell_count = model.table.shape[1]
    if cell_count == len(model.offsets) - 1 and model.is_pool is None:  # One cell per stratum.
        return 0.0, 0.0
    tail = (1 - level) / 2
    z = float(-special.ndtri(tail))
    independent = p_value > tail
    has_many_cells = cell_count > _MAX_SEARCH_CELLS or model.is_pool is not None
    if has_many_cells or model.table.size > _MAX_SEARCH_ENTRIES:
        observed, margin = model.compute_observed_xi(), z * estimate_standard_error(model, seed)
        if independent:
            return 0.0, observed + margin
        chance = _simulate_chance(model, seed) if chance is None else chance
        return max(observed - chance - margin, 0), observed + margin
    search = _LimitSearch(model, chance, seed, scale_error)
    low = search.null_xi if independent else search.find_limit(_build_soft_threshold_path(model), z)
    # This path is less conservative, so add one standard error of the draws' standard deviation.
    z *= 1 + 1 / float(np.sqrt(2 * _choose_draw_count(model)))
    high = search.find_limit(_build_linear_path(model, 1), -z)
    if independent and _is_sparse(model):
        # A rare class that a small cell lacks may in truth be common there.
        high = max(high, search.find_limit(_build_linear_path(model, -1), -z))
    return low, max(low, high)


def estimate_standard_error(model: TableSamplingModel, seed: int) -> float:
    """Return the standard deviation of ξ over samples from the observed table."""
    draws = _choose_draw_count(model)
    if model.entry_count > _TARGET_DRAWN_ENTRIES:
        draws //= 2
    return float(resample_table(model, draws, np.random.default_rng(seed)).std())


def _simulate_chance(model: TableSamplingModel, seed: int) -> float:
    """Return the mean ξ of samples from a large independence table, where ξ varies little."""
    null_model = replace(model, table=_build_independence_table(model), xi_offset=0)
    draw_count = round(4 / model.cell_fraction)
    return float(resample_table(null_model, draw_count, np.random.default_rng(seed)).mean())


def _build_independence_table(model: TableSamplingModel) -> Floats:
    """Return the table in which each cell has its observed weight and its stratum's shares."""
    distributions = compute_stratum_distribution(model.table, model.offsets)
    return np.asarray(distributions * model.table.sum(axis=0))


class _LimitSearch:
    """Root search along a path of tables for where a quantile of ξ equals the observed ξ."""

    def __init__(
        self, model: TableSamplingModel, chance: float | None, seed: int, scale_error: float
    ) -> None:
        self.scale_error = scale_error
        self.model = model
        draw_count = _choose_draw_count(model)
        # A large sample is not cached, since it would stay in memory after the call.
        is_large = model.table.size * draw_count > tuning.BLOCK_VALUES
        sample = _sample_latin_hypercube.__wrapped__ if is_large else _sample_latin_hypercube
        self.normal = sample(model.table.shape, draw_count, seed)
        null = _build_independence_table(model)
        null_xi, self.observed = model.compute_xi(np.stack([null, model.table], axis=-1))
        self.null_xi = float(null_xi) if abs(null_xi) > 1e-12 else 0.0
        self.null_draws = self._simulate_xi(null)[0]
        self.chance = float(self.null_draws.mean()) if chance is None else chance
        self.null_bias = float(self.null_draws.mean() - null_xi)

    def find_limit(self, path: Floats, z: float) -> float:
        """Return the true ξ on `path` at which the observed ξ has z-score `z`."""
        path_xi = self.model.compute_xi(path)
        is_increasing = np.diff(np.maximum.accumulate(path_xi), prepend=-np.inf) > 0
        path, path_xi = path[..., is_increasing], path_xi[is_increasing]
        # An estimate below chance is no evidence against weak effects.
        target = max(self.observed, self.chance) if z < 0 else self.observed
        candidates = [self.null_xi]
        quantiles = [self._estimate_quantile(self.null_draws, self.null_xi, z)]
        for _ in range(_MAX_SEARCH_STEPS):
            candidate = _interpolate_root(candidates, quantiles, target)
            if candidate <= self.null_xi or max(candidates) >= path_xi[-1] <= candidate:
                break
            table = _interpolate_table(
                path, float(np.interp(candidate, path_xi, np.arange(len(path_xi))))
            )
            draws, true_xi = self._simulate_xi(table)
            candidates.append(true_xi if candidate < path_xi[-1] else float(path_xi[-1]))
            quantiles.append(self._estimate_quantile(draws, true_xi, z))
            if abs(quantiles[-1] - target) <= _SEARCH_TOLERANCE * draws.std():
                break
        return max(_interpolate_root(candidates, quantiles, target), self.null_xi)

    def _simulate_xi(self, table: Floats) -> tuple[Floats, float]:
        """Return ξ of each sample from `table`, drawn in chunks to bound memory, and its own ξ."""
        draw, values = self.model.noise.build_sampler(table), []
        for chunk in make_chunk_slices(self.normal.shape[-1], table.size, tuning.BLOCK_VALUES):
            # Append the true table to the draws, to compute its ξ in the same call.
            tables = np.concatenate([draw(self.normal[..., chunk]), table[..., None]], axis=-1)
            values.append(self.model.compute_xi(tables))
        return np.concatenate([each[:-1] for each in values]), float(values[0][-1])

    def _estimate_quantile(self, draws: Floats, true_xi: float, z: float) -> float:
        """Return the quantile at z-score `z` of the estimates `draws` of `true_xi`."""
        # On the scale of its square root, even a χ²-like estimate is close to normal.
        roots = np.sqrt(np.maximum(draws - self.null_xi, 0))
        spread = np.sqrt(roots.var() + self.scale_error**2 * max(true_xi - self.null_xi, 0))
        quantile = self.null_xi + max(roots.mean() + z * spread, 0) ** 2
        # The noise model is approximate in small cells. Where its error in chance would narrow the
        # interval, correct it in proportion to the bias.
        chance_error = self.chance - self.null_xi - self.null_bias
        bias = min(max(draws.mean() - true_xi, 0), self.null_bias)
        if chance_error * z > 0 and self.null_bias > 0:
            quantile += chance_error * bias / self.null_bias
        if z > 0 and self.model.separation.uses_extreme_class and len(self.model.table) > 2:
            quantile += min(_TIE_BIAS * bias, self.null_bias - bias)
        return float(quantile)


def _interpolate_root(candidates: list[float], quantiles: list[float], target: float) -> float:
    """Return where the polyline through the points, extended at slope 1, reaches `target`."""
    points = sorted(zip(candidates, quantiles, strict=True))
    above = next((i for i, (_, y) in enumerate(points) if y >= target), None)
    if above is None or above == 0:
        x, y = points[-1 if above is None else 0]
        return x + target - y
    (x0, y0), (x1, y1) = points[above - 1], points[above]
    return x0 + (x1 - x0) * (target - y0) / (y1 - y0)


def _interpolate_table(path: Floats, index: float) -> Floats:
    """Return the table at a fractional index of `path`."""
    before = int(index)
    after = min(before + 1, path.shape[-1] - 1)
    return path[..., before] + (index - before) * (path[..., after] - path[..., before])


def _build_soft_threshold_path(model: TableSamplingModel) -> Floats:
    """Return tables from independence to the observed one, largest z-scores entering first.

    An effect confined to a few cells leaves the most chance in the others, so this path is
    conservative for the lower limit.
    """
    centre, deviations, error = _compute_deviations(model)
    score = np.abs(divide_or_zero(deviations, error))
    kept = np.maximum(1 - divide_or_zero(score.max() * _SHRINKAGE_FACTORS, score[..., None]), 0)
    return _build_tables(model, centre[..., None] + deviations[..., None] * kept)


def _build_linear_path(model: TableSamplingModel, sign: int) -> Floats:
    """Return tables from independence through the observed one, scaling all deviations alike.

    With `sign` -1 the deviations are reversed.
    """
    centre, deviations, error = _compute_deviations(model)
    deviations *= sign
    alternating = np.indices(deviations.shape).sum(axis=0) % 2 - 0.5
    outward = error * np.sign(np.where(np.abs(deviations) > 1e-12, deviations, sign * alternating))
    beyond = outward[..., None] * np.maximum(_SCALING_FACTORS - 1, 0)
    return _build_tables(
        model, centre[..., None] + deviations[..., None] * _SCALING_FACTORS + beyond
    )


def _is_sparse(model: TableSamplingModel) -> bool:
    """Return whether any expected class share is within two standard errors of 0."""
    centre, _, error = _compute_deviations(model)
    return bool(np.any(centre < 2 * error))


def _compute_deviations(model: TableSamplingModel) -> tuple[Floats, Floats, Floats]:
    """Return each cell's stratum distribution, its deviation from that, and the standard error."""
    weight = model.table.sum(axis=0)
    centre = compute_stratum_distribution(model.table, model.offsets)
    error = model.noise.compute_standard_error((model.table + centre * weight) / 2)
    return centre, model.table / weight - centre, error


def _build_tables(model: TableSamplingModel, distributions: Floats) -> Floats:
    """Scale (classes, cells, steps) `distributions` to tables with the observed cell weights."""
    distributions = np.maximum(distributions, 0)
    # In a small cell, a step of several standard errors can make every class negative. The cell
    # must keep its weight, so it keeps its observed distribution there.
    distributions = np.where(distributions.any(axis=0), distributions, model.table[..., None])
    return distributions * divide_or_zero(
        model.table.sum(axis=0)[:, None], distributions.sum(axis=0)
    )


def _choose_draw_count(model: TableSamplingModel) -> int:
    return min(max(_TARGET_DRAWN_ENTRIES // model.entry_count, _MIN_DRAWS), _MAX_DRAWS)


@lru_cache(maxsize=4)
def _sample_latin_hypercube(shape: tuple[int, int], draws: int, seed: int) -> Floats:
    """Return stratified normal draws. ξ is nearly additive over entries, so few draws suffice."""
    rng = np.random.default_rng(seed)
    size = (shape[0] + 1, shape[1], draws)
    indices = np.arange(draws, dtype=np.min_scalar_type(draws))
    strata = rng.permuted(np.broadcast_to(indices, size), axis=-1)
    values = rng.uniform(0.001, 0.999, size)
    values += strata
    values /= draws
    return np.asarray(special.ndtri(values, out=values))
