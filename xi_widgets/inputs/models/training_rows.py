"""Detecting from a model's trees whether it was fitted on the given rows."""

from collections.abc import Callable, Iterable
from copy import copy
from typing import Any

import numpy as np
lazy from scipy.sparse import issparse
lazy from scipy.special import betainc
lazy from sklearn.utils import check_array

from xi_widgets.core.counting.targets import RegressionTargets, Targets
from xi_widgets.inputs.models.adapter import ModelAdapter
from xi_widgets.utils.arrays import Ints

_MAX_TREE_COUNT = 5
_MAX_SMALL_LEAF_ROWS = 10
_MAX_P_VALUE = 1e-3
# The modules of scikit-learn whose `fit_transform` equals `transform`, except for `TargetEncoder`.
_REPEATABLE_MODULES = tuple(
    f"sklearn.{name}"
    for name in ("compose", "feature_extraction", "impute._base", "pipeline", "preprocessing")
)


def count_leaf_rows(adapter: ModelAdapter, batches: Iterable[Callable[[], Any]]) -> Ints | None:
    """The number of rows that end in each node of the model's first trees; None without trees."""
    if not (trees := _get_trees(adapter)):
        return None
    counts = np.zeros(sum(tree.node_count for tree in trees), dtype=np.int64)
    for create_batch in batches:
        rows = convert_to_tree_input(transform_rows(adapter, create_batch()))
        counts += np.concatenate(
            [np.bincount(tree.apply(rows), minlength=tree.node_count) for tree in trees]
        )
    return counts


def contains_training_rows(
    adapter: ModelAdapter, row_count: int, get_leaf_counts: Callable[[ModelAdapter], Ints | None]
) -> bool | None:
    """Whether `row_count` rows include the training rows; None if undecidable.

    If they do, each leaf of a scikit-learn tree receives at least as many as it was fitted on.
    `get_leaf_counts` returns the result of `count_leaf_rows` for these rows.
    """
    training_row_count = adapter.description.training_row_count
    if training_row_count is None or row_count < training_row_count:
        return None
    if (observed_counts := get_leaf_counts(adapter)) is None:
        return None
    trees = _get_trees(adapter)
    fitted_counts = np.concatenate([(t.children_left < 0) * t.n_node_samples for t in trees])
    if (observed_counts < fitted_counts).any():
        return False if all(map(_has_repeatable_transform, adapter.transformers)) else None
    # The probability that as many new rows would also fill every small leaf.
    small_counts = fitted_counts[(fitted_counts > 0) & (fitted_counts <= _MAX_SMALL_LEAF_ROWS)]
    row_fraction = row_count / (row_count + trees[0].n_node_samples[0])
    p_value = betainc(small_counts, small_counts, row_fraction).prod()
    return True if p_value < _MAX_P_VALUE else None


def matches_training_target(adapter: ModelAdapter, targets: Targets) -> bool:
    """Whether `targets` are those of a forest's training rows, in the same order.

    A tree's root stores the mean target of its bootstrap sample, which no transformer changes.
    """
    trees = _get_trees(adapter)
    if (
        targets.y_true is None
        or targets.row_count != adapter.description.training_row_count
        or len(trees) < _MAX_TREE_COUNT
        or not getattr(adapter.estimator, "bootstrap", False)
    ):
        return False
    forest = copy(adapter.estimator)
    forest.estimators_ = forest.estimators_[:_MAX_TREE_COUNT]
    for tree, rows in zip(trees, forest.estimators_samples_, strict=True):
        if isinstance(targets, RegressionTargets) and targets.true_values is not None:
            means = targets.true_values[rows].mean(keepdims=True)
        else:
            means = np.bincount(targets.y_true.values[rows]) / len(rows)
        # Sorted, since the model may order the classes differently.
        actual, expected = (np.sort(v[v != 0]) for v in (means, tree.value[0, 0]))
        if actual.shape != expected.shape or not np.allclose(actual, expected, 1e-9, 0):
            return False
    return True


def _has_repeatable_transform(step: Any) -> bool:
    """Return whether `step.transform` is known to reproduce the rows that fitting passed on."""
    parameters = step.get_params(deep=True).values() if hasattr(step, "get_params") else ()
    return all(
        type(part).__module__.startswith(_REPEATABLE_MODULES)
        and type(part).__name__ != "TargetEncoder"
        for part in (step, *parameters)
        if hasattr(part, "fit")
    )


def _get_trees(adapter: ModelAdapter) -> list[Any]:
    """Return the first trees of a scikit-learn estimator; empty if it is unsupported."""
    estimator = adapter.estimator
    # These estimators encode or subset the columns before passing them to their trees.
    encodes_categories = getattr(estimator, "is_categorical_", None) is not None
    is_unsupported = encodes_categories or hasattr(estimator, "estimators_features_")
    if adapter.description.training_row_count is None or is_unsupported:
        return []
    members = vars(estimator).get("estimators_", [estimator])
    return [member.tree_ for member in members[:_MAX_TREE_COUNT] if hasattr(member, "tree_")]


def transform_rows(adapter: ModelAdapter, rows: Any) -> Any:
    """Return `rows` as the final estimator of a pipeline receives them."""
    for step in adapter.transformers:
        rows = step.transform(rows) if hasattr(step, "transform") else rows
    return rows


def convert_to_tree_input(rows: Any) -> Any:
    """Return `rows` as `Tree.apply` requires: float32, dense or CSR with 32-bit indices."""
    matrix = check_array(rows, accept_sparse="csr", dtype=np.float32, ensure_all_finite=False)
    if issparse(matrix):
        matrix.indices = matrix.indices.astype(np.intc)
        matrix.indptr = matrix.indptr.astype(np.intc)
    return matrix
