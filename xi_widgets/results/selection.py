"""Score functions for scikit-learn's univariate feature selectors, such as `SelectKBest`."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from xi_widgets.core.binning.edges import DEFAULT_K
from xi_widgets.inputs.prepare import prepare_inputs
from xi_widgets.inputs.tables.factory import open_table
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.scores import compute_source_scores
from xi_widgets.results.significance import compute_source_p_values
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Floats, Ints


def xi_classif(
    X: Any,
    y: Any,
    *,
    k: int = 10,
    separation: Any = None,
    groups: Any = None,
    time: Any = None,
    assume_independent: bool = False,
) -> tuple[Floats, Floats]:
    """Compute each column's excess ξ for a class target, and its permutation p-value.

    Parameters
    ----------
    X : table
        Any table that `explain` accepts, including sparse matrices.
    y : array-like
        One class label per row.
    k : int, default 10
        The number of cells per feature, as in `explain`.
    separation : optional
        The separation measure, as in `explain`. For a selector, set `k` and `separation` with
        `functools.partial`.
    groups, time : array-like, optional
        Each row's cluster ID or time, as in `explain`, but not a column's name.
    assume_independent : bool, default False
        Skip the recognition of dependent rows.

    Returns
    -------
    excess, p_values : ndarray of shape (features,)
        In the order of the columns.

    Notes
    -----
    ξ is the mean separation between the distribution of `y` within a cell and overall ([1],
    Eq. 12). Excess is ξ minus its mean over permutations of `y`. It detects any kind of
    dependence, not only a shift in the mean.

    References
    ----------
    [1] Borgonovo, Ghidini, Hahn and Plischke (2023). Explaining classifiers with measures of
    statistical association. Computational Statistics and Data Analysis.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.feature_selection import SelectKBest
    >>> X = np.random.default_rng(0).normal(size=(1000, 4))
    >>> SelectKBest(xi_classif, k=1).fit(X, abs(X[:, 2]) > 1).get_support().tolist()
    [False, False, True, False]
    """
    return _score_columns(
        X,
        y,
        "classification",
        k,
        separation,
        groups=groups,
        time=time,
        assume_independent=assume_independent,
    )


def xi_regression(
    X: Any,
    y: Any,
    *,
    k: int = 10,
    separation: Any = None,
    groups: Any = None,
    time: Any = None,
    assume_independent: bool = False,
) -> tuple[Floats, Floats]:
    """Compute each column's excess ξ for a numeric target, and its permutation p-value.

    Parameters
    ----------
    X : table
        Any table that `explain` accepts, including sparse matrices.
    y : array-like
        One number per row.
    k : int, default 10
        The number of cells per feature, as in `explain`.
    separation : optional
        The separation measure, as in `explain`; Cramér–von Mises by default.
    groups, time : array-like, optional
        Each row's cluster ID or time, as in `explain`, but not a column's name.
    assume_independent : bool, default False
        Skip the recognition of dependent rows.

    Returns
    -------
    excess, p_values : ndarray of shape (features,)
        In the order of the columns.

    See Also
    --------
    xi_classif : The definition of excess, and its reference.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.feature_selection import SelectFdr
    >>> X = np.random.default_rng(0).normal(size=(1000, 3))
    >>> SelectFdr(xi_regression, alpha=0.001).fit(X, X[:, 1] ** 2).get_support().tolist()
    [False, True, False]
    """
    return _score_columns(
        X,
        y,
        "regression",
        k,
        separation,
        groups=groups,
        time=time,
        assume_independent=assume_independent,
    )


def _score_columns(
    X: Any, y: Any, task: str, k: Any, separation: Any, **options: Any
) -> tuple[Floats, Floats]:
    """Return the excess ξ and the p-value of every column of `X`, in column order."""
    context, columns, column_count = create_selector_context(X, y, task=task, **options)
    context = context.apply_arguments(k=k, separation=separation)
    excess, p_values = np.zeros(column_count), np.ones(column_count)
    excess[columns], p_values[columns] = (
        compute_source_scores(context, Source.DATA).excess,
        compute_source_p_values(context, Source.DATA),
    )
    return excess, p_values


def create_selector_context(X: Any, y: Any, **options: Any) -> tuple[AnalysisContext, Ints, int]:
    """Return the default context, each feature's column in `X`, and the number of columns."""
    if y is None or np.isscalar(y):
        raise TypeError(f"y must hold one target per row of X, not {y!r}. Pass the values.")
    for argument in ("groups", "time"):
        if np.isscalar(value := options[argument]):
            raise TypeError(
                f"{argument} must hold one value per row of X, not {value!r}: a selector needs a "
                "score for every column. Pass the values."
            )
    dataset = Dataset.from_inputs(prepare_inputs(X, y, **options), 0)
    context = AnalysisContext.from_arguments(dataset, DEFAULT_K, None, None, None)
    for message in dataset.inputs.table.parse_warnings:
        warnings.warn(message, skip_file_prefixes=(str(Path(__file__).parent),))
    # A selector needs a score for every column, even an empty one that was read as padding.
    names = open_table(X, None).names
    return context, names.get_indexer(context.feature_names), len(names)
