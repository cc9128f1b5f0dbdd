"""`select_features` as a scikit-learn transformer. Importing this module loads scikit-learn."""

from collections.abc import Hashable, Iterable
from typing import Any, Literal, Self

import numpy as np
from narwhals.dependencies import is_into_dataframe, is_polars_dataframe
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from xi_widgets.results.feature_selection import build_selection_frame
from xi_widgets.results.selection import create_selector_context
from xi_widgets.utils.arrays import Bools


class XiSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keep the features that `Explanation.select_features` selects.

    The table may hold text and missing values. Columns keep their order and their values.

    Parameters
    ----------
    max_features : int, optional
        The most features to keep. By default, all that are significant, up to 50.
    task : {"classification", "regression"}, optional
        By default, inferred from `y` as in `explain`.
    categorical : iterable of names, default ()
        Numeric columns whose values are categories.
    assume_independent : bool, default False
        Skip the recognition of dependent rows.

    Attributes
    ----------
    selection_ : DataFrame
        The result of `select_features`, in the order selected.
    support_ : ndarray of shape (n_features_in_,)
        The mask of the selected columns.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if all are strings.

    Notes
    -----
    If nothing is significant, no column is kept. `fit` takes no `sample_weight`: scikit-learn
    defines a weight as a repeated row, and the tests here count rows.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(1000, 4))
    >>> XiSelector().fit(X, X[:, 1] * X[:, 2] > 0).get_support().tolist()
    [False, True, True, False]
    """

    def __init__(
        self,
        max_features: int | None = None,
        *,
        task: Literal["classification", "regression"] | None = None,
        categorical: Iterable[Hashable] = (),
        assume_independent: bool = False,
    ) -> None:
        self.max_features = max_features
        self.task = task
        self.categorical = categorical
        self.assume_independent = assume_independent

    def fit(self, X: Any, y: Any, *, groups: Any = None, time: Any = None) -> Self:
        """Select the features.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            One column per feature.
        y : array-like
            One class label or number per row.
        groups, time : array-like, optional
            Each row's cluster ID or time, as in `explain`, but not a column's name.

        Returns
        -------
        XiSelector
            This selector.
        """
        if y is None:
            raise ValueError("XiSelector requires y to be passed, but the target y is None.")
        is_frame = is_into_dataframe(X)
        X = validate_data(
            self,
            X,
            skip_check_array=is_frame,
            dtype=None,
            accept_sparse=True,
            ensure_all_finite=False,
            ensure_min_samples=2,
        )
        context, columns, column_count = create_selector_context(
            X,
            y,
            task=self.task,
            categorical=self.categorical,
            groups=groups,
            time=time,
            assume_independent=self.assume_independent,
        )
        self.selection_ = build_selection_frame(context, self.max_features)
        self.support_ = np.zeros(column_count, dtype=bool)
        self.support_[columns[context.feature_names.get_indexer(self.selection_.index)]] = True
        return self

    def transform(self, X: Any) -> Any:
        """Keep the selected columns.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            The columns seen in `fit`.

        Returns
        -------
        array or DataFrame
            As chosen with `set_output`. By default an array, but a Polars frame stays one.
        """
        if not is_polars_dataframe(X):
            return super().transform(X)
        # scikit-learn would convert mixed columns to objects.
        indices = self.get_support(indices=True)
        return validate_data(self, X, skip_check_array=True, reset=False)[:, indices]

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
