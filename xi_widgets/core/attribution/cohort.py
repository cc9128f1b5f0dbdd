"""Cohort Shapley: ν(u) is the mean over the rows similar to the target in every feature of u.

See Mase, Owen and Seiler (2019), arXiv:1911.00467.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from xi_widgets.core.attribution.batches import split_indices
from xi_widgets.core.attribution.shapley import compute_shapley_values
from xi_widgets.core.attribution.similarity import DenseLevels, Levels
from xi_widgets.core.attribution.subsets import accumulate_supersets
from xi_widgets.utils import tuning
from xi_widgets.utils.arrays import Bools, Floats, Ints
from xi_widgets.utils.parallel import map_threads

MAX_AUTO_EXACT_FEATURES = 16
# Step of the IGCS quadrature rule, in its transformed variable.
_NODE_SPACING = 0.08


@dataclass(frozen=True)
class CohortValues:
    """Attributions of k quantities. `base` plus a target's values is its full cohort's mean."""

    values: Floats  # (targets, features, k)
    base: Floats  # (k,)
    cohort_sizes: Ints  # (targets,)


@dataclass(frozen=True, eq=False)
class _WeightedRows:
    """Rows with their weighted sums. Each represents `multiplicities` identical original rows."""

    blocks: Sequence[Levels]
    sums: Floats  # (1 + k, rows): the weight, then each centred quantity times the weight
    multiplicities: Ints

    @property
    def feature_count(self) -> int:
        return sum(block.feature_count for block in self.blocks)

    def count_original_rows(self, masks: Bools) -> Ints:
        """Return the number of original rows that each of the (targets, rows) masks selects."""
        return np.array([self.multiplicities[mask].sum() for mask in masks])

    def merge_duplicates(self) -> tuple[Self, Ints]:
        """Return the distinct rows, and the index of each original row among them."""
        blocks = cast("Sequence[DenseLevels]", self.blocks)
        packed = np.hstack([block.levels.T.copy().view(np.uint8) for block in blocks])
        keys = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}")[:, 0]
        _, unique_rows, inverse, multiplicities = np.unique(keys, True, True, True)
        sums = np.array([np.bincount(inverse, row_values) for row_values in self.sums])
        return type(self)(
            [block.take(unique_rows) for block in blocks], sums, multiplicities
        ), inverse


def compute_cohort_values(
    blocks: Sequence[Levels],
    quantities: Floats,
    targets: Ints,
    *,
    exact: bool,
    weights: Floats | None = None,
) -> CohortValues:
    """Attribute (k, rows) quantities for `targets`: by Shapley values if `exact`, else by IGCS."""
    row_count = quantities.shape[1]
    weights = np.ones(row_count) if weights is None else weights
    base = quantities[:, 0] + (quantities - quantities[:, :1]) @ weights / weights.sum()
    sums = np.vstack([weights, (quantities - base[:, None]) * weights])
    rows = _WeightedRows(blocks, sums, np.ones(row_count, dtype=np.int64))
    if len(targets) >= tuning.MIN_COHORT_TARGETS_TO_MERGE and all(
        isinstance(block, DenseLevels) for block in blocks
    ):
        rows, merged_indices = rows.merge_duplicates()
        targets = merged_indices[targets]
    unique_targets, inverse = np.unique(targets, return_inverse=True)
    method = _compute_exact_values if exact else _compute_igcs_values
    values_per_target = max(
        len(rows.multiplicities), 1 << rows.feature_count if exact else rows.feature_count
    )
    batches = split_indices(len(unique_targets), tuning.COHORT_BATCH_VALUES // values_per_target)

    def explain_batch(batch: Ints) -> tuple[Floats, Ints]:
        with np.errstate():  # Exiting the context restores numpy's buffer size.
            np.setbufsize(tuning.COHORT_BUFFER_VALUES)
            return method(rows, unique_targets[batch])

    results = map_threads(explain_batch, batches, "Cohort Shapley")
    values, cohort_sizes = (
        np.concatenate(arrays)[inverse] for arrays in zip(*results, strict=True)
    )
    return CohortValues(values, base, cohort_sizes)


def _compute_exact_values(rows: _WeightedRows, targets: Ints) -> tuple[Floats, Ints]:
    """Return exact (targets, features, k) Shapley values, and the size of each full cohort.

    Rows are summed by their bitmask of similar features. The cohort of u consists of the rows
    whose bitmask is a superset of u, so superset sums give all 2^d cohort means.
    """
    full_mask = (1 << rows.feature_count) - 1
    masks = np.zeros((len(targets), len(rows.multiplicities)), np.min_scalar_type(full_mask))
    for block in reversed(cast("Sequence[DenseLevels]", rows.blocks)):
        for is_dissimilar in block.compare_to(targets).compute_mask().swapaxes(0, 1)[::-1]:
            masks += masks
            masks += is_dissimilar
    masks ^= full_mask
    sums = np.ascontiguousarray(_sum_by_key(masks, rows.sums, full_mask + 1).T)
    accumulate_supersets(sums)
    coalition_values = (sums[:, 1:] / sums[:, :1]).reshape(full_mask + 1, -1)
    values = compute_shapley_values(coalition_values).reshape(-1, len(targets), rows.feature_count)
    return values.transpose(1, 2, 0), rows.count_original_rows(masks == full_mask)


def _compute_igcs_values(rows: _WeightedRows, targets: Ints) -> tuple[Floats, Ints]:
    """Return (targets, features, k) IGCS values, and the size of each full cohort.

    IGCS is from Hama, Mase and Owen, arXiv:2211.08414. At 1 − α = exp(−t) on the diagonal, a row
    that is dissimilar in m features has the weight exp(−mt). With C(t) the total weight and ν(t)
    the mean, the row adds ∫ exp(−mt) (ν(t) − its value) / C(t) dt to each of those features.
    """
    dissimilar_counts = np.zeros(
        (len(targets), len(rows.multiplicities)), dtype=np.min_scalar_type(rows.feature_count)
    )
    dissimilarities = [block.compare_to(targets) for block in rows.blocks]
    for dissimilarity in dissimilarities:
        dissimilar_counts += dissimilarity.count_features()
    sums = _sum_by_key(dissimilar_counts, rows.sums, int(dissimilar_counts.max()) + 1)
    observed_counts = np.flatnonzero(sums[:, 0].any(axis=0))
    nodes, node_weights = _build_quadrature_rule(rows.feature_count)
    decay = np.exp(np.maximum(-np.outer(observed_counts, nodes), -300))  # Avoid slow denormals.
    path_sums = sums[..., observed_counts] @ decay
    total_weight = path_sums[:, :1]
    integrals = np.zeros(sums.shape)
    integrals[..., observed_counts] = (
        path_sums / total_weight * node_weights / total_weight
    ) @ decay.T
    row_terms = np.empty((len(targets), len(rows.sums) - 1, len(rows.multiplicities)))
    for target_terms, by_count, counts in zip(row_terms, integrals, dissimilar_counts, strict=True):
        by_row = by_count.take(counts, axis=1)
        np.subtract(by_row[1:] * rows.sums[0], by_row[0] * rows.sums[1:], out=target_terms)
    values = [dissimilarity.sum_rows(row_terms.mT) for dissimilarity in dissimilarities]
    return np.concatenate(values, axis=1), rows.count_original_rows(dissimilar_counts == 0)


def _sum_by_key(keys: Ints, sums: Floats, key_count: int) -> Floats:
    """Group (k, rows) `sums` by (targets, rows) `keys`, giving (targets, k, key_count) totals."""
    result = np.zeros((len(keys), len(sums), key_count))
    for target_sums, target_keys in zip(result, keys, strict=True):
        indices = target_keys.astype(np.intp)
        for key_sums, row_values in zip(target_sums, sums, strict=True):
            np.add.at(key_sums, indices, row_values)
    return result


def _build_quadrature_rule(feature_count: int) -> tuple[Floats, Floats]:
    """Return the nodes and weights of a double-exponential quadrature rule on t > 0.

    The row weights exp(−mt) decay on every scale from 1 / feature_count to 1.
    """
    grid = np.arange(-3.2, np.log(60 * feature_count), _NODE_SPACING)
    nodes = np.exp(grid - np.exp(-grid)) / feature_count
    return nodes, _NODE_SPACING * nodes * (1 + np.exp(-grid))
