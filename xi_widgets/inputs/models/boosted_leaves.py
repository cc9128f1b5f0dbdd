"""Detecting a boosted model's training rows from the leaves of its first tree."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
lazy from scipy.special import chdtr

from xi_widgets.inputs.models import static
from xi_widgets.inputs.models.adapter import ModelAdapter
from xi_widgets.inputs.models.training_rows import convert_to_tree_input, transform_rows
from xi_widgets.utils.arrays import Floats, Ints

_MAX_P_VALUE = 1e-4


@dataclass(frozen=True, eq=False)
class FirstTree:
    """The first tree of a boosted ensemble.

    `sizes` are proportional to the training rows per leaf; `find_leaves` gives rows' leaves.
    """

    sizes: Floats
    find_leaves: Callable[[Any], Any]
    adapter: ModelAdapter

    @classmethod
    def from_adapter(cls, adapter: ModelAdapter) -> Self | None:
        """Read the tree; None unless the model is boosted and has a scikit-learn interface."""
        class_names = static.get_class_names(adapter.estimator)
        reader = next((_READERS[name] for name in class_names if name in _READERS), None)
        tree = reader(adapter.estimator) if reader else None
        return None if tree is None else cls(*tree, adapter)

    def count_rows(self, batches: Iterable[Callable[[], Any]]) -> Ints:
        """Return the number of rows in each leaf."""
        counts = np.zeros(len(self.sizes), dtype=np.int64)
        for create_batch in batches:
            leaves = np.asarray(self.find_leaves(transform_rows(self.adapter, create_batch())))
            first = leaves.reshape(len(leaves), -1)[:, 0].astype(np.intp)
            counts += np.bincount(first, minlength=len(counts))
        return counts

    def matches_training_rows(self, counts: Ints) -> bool:
        """Return whether `counts` follow `sizes` more closely than new rows would.

        This is the lower tail of Pearson's χ², so it also detects a tree that was fitted on most
        of the rows, as under subsampling or early stopping.
        """
        is_leaf = self.sizes > 0
        expected = self.sizes[is_leaf] / self.sizes.sum() * counts.sum()
        # Without a continuity correction, equal counts in two leaves would have probability 0.
        statistic = np.sum((np.abs(counts[is_leaf] - expected) + 0.5) ** 2 / expected)
        return bool(len(expected) > 1 and chdtr(len(expected) - 1, statistic) < _MAX_P_VALUE)


type _Tree = tuple[Floats, Callable[[Any], Any]] | None


def _read_lightgbm(estimator: Any) -> _Tree:
    """Return the first tree's leaf sizes, and a function from rows to their leaves."""
    booster = estimator.booster_
    match = re.search(r"^leaf_count=(.+)$", booster.model_to_string(num_iteration=1), re.MULTILINE)
    if match is None:
        return None
    sizes = np.array(match[1].split(), dtype=np.float64)
    return sizes, partial(booster.predict, pred_leaf=True, num_iteration=1)


def _read_xgboost(estimator: Any) -> _Tree:
    """Return the first tree's leaf sizes, and a function from rows to their leaves.

    A leaf's cover is its sum of Hessians, which are equal for all rows in the first tree.
    """
    booster = estimator.get_booster()
    if estimator.booster == "gblinear" or not booster.num_boosted_rounds():
        return None
    dump = booster[:1].get_dump(with_stats=True)[0]
    leaves = re.findall(r"^\t*(\d+):leaf=.*,cover=(.+)$", dump, re.MULTILINE)
    nodes, covers = np.array(leaves, dtype=np.float64).reshape(-1, 2).T
    sizes = np.bincount(nodes.astype(np.intp), covers).astype(np.float64)
    return sizes, partial(estimator.apply, iteration_range=(0, 1))


def _read_gradient_boosting(estimator: Any) -> _Tree:
    """Return the first tree's leaf sizes, and a function from rows to their leaves."""
    tree = estimator.estimators_[0, 0].tree_
    sizes = np.where(tree.children_left < 0, tree.n_node_samples, 0.0)
    return sizes, lambda rows: tree.apply(convert_to_tree_input(rows))


def _read_histogram_boosting(estimator: Any) -> _Tree:
    """Return the first tree's leaf sizes, and a function from rows to their leaves.

    The estimator exposes no leaf indices, so its first stage's output identifies the leaf.
    """
    nodes = estimator._predictors[0][0].nodes
    leaves = nodes[nodes["is_leaf"] == 1]
    outputs = leaves["value"] + estimator._baseline_prediction.flat[0]
    # Leaves whose outputs differ only by rounding are merged.
    values = np.sort(outputs)
    midpoints = ((values[1:] + values[:-1]) / 2)[np.diff(values) > 1e-6 * np.ptp(values)]
    sizes = np.bincount(midpoints.searchsorted(outputs), leaves["count"]).astype(np.float64)
    return sizes, lambda rows: midpoints.searchsorted(next(estimator._staged_raw_predict(rows)))


_READERS: frozendict[str, Callable[[Any], _Tree]] = frozendict(
    {
        "lightgbm.LGBMModel": _read_lightgbm,
        "xgboost.XGBModel": _read_xgboost,
        "sklearn.BaseGradientBoosting": _read_gradient_boosting,
        "sklearn.BaseHistGradientBoosting": _read_histogram_boosting,
    }
)
