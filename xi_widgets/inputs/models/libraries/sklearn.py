"""scikit-learn estimators, and subclasses of its base classes."""

from dataclasses import replace
from typing import Any

import numpy as np

from xi_widgets.inputs.models import static
from xi_widgets.inputs.models.adapter import ModelAdapter
from xi_widgets.inputs.models.description import InputSchema, ModelDescription, PredictMethod
from xi_widgets.inputs.models.registry import create_model_adapter
from xi_widgets.inputs.models.splits import compute_input_splits, sum_by_column
from xi_widgets.utils.arrays import Floats

_UNSUPERVISED_MIXINS = {"sklearn.ClusterMixin", "sklearn.OutlierMixin", "sklearn.DensityMixin"}
_PAIRWISE_CLASSIFIERS = {"sklearn.BaseSVC", "sklearn.OneVsOneClassifier"}
_LOG_LINK_LOSSES = {"poisson", "gamma"}


class Adapter(ModelAdapter):
    def describe_estimator(self) -> ModelDescription:
        estimator, description = self.estimator, super().describe_estimator()
        class_names = static.get_class_names(estimator)
        if not _UNSUPERVISED_MIXINS.isdisjoint(class_names):
            return replace(description, is_supervised=False, task="classification")
        loss = static.get_attribute(estimator, "loss", str)
        if "sklearn.LogisticRegression" in class_names:
            loss = "log_loss"
        link = "log" if loss in _LOG_LINK_LOSSES else None
        if loss == "log_loss" and description.classes:
            link = "logit" if len(description.classes) == 2 else "softmax"
        has_schema = description.features.count is not None
        return replace(
            description,
            features=description.features if has_schema else _read_member_schema(estimator),
            link=link,
            loss=loss or static.get_attribute(estimator, "criterion", str),
            quantile=_read_quantile(estimator),
            training_row_count=_read_training_row_count(estimator),
        )

    @property
    def predict_scores(self) -> PredictMethod | None:
        is_pairwise = not _PAIRWISE_CLASSIFIERS.isdisjoint(static.get_class_names(self.estimator))
        if self.uses_margins and is_pairwise and len(self.description.classes or ()) > 2:
            return lambda rows: _extract_margin_sums(self.model.decision_function(rows))
        return super().predict_scores

    def compute_split_statistics(self) -> Floats | None:
        estimator, attributes = self.estimator, static.get_attributes(self.estimator)
        if "tree_" in attributes:
            tree = estimator.tree_
            counts = np.bincount(tree.feature[tree.feature >= 0], minlength=tree.n_features)
            return np.column_stack([counts, tree.compute_feature_importances(normalize=False)])
        if "_predictors" in attributes:
            return _compute_histogram_splits(estimator)
        return _compute_ensemble_splits(estimator) if "estimators_" in attributes else None


def _extract_margin_sums(scores: Floats) -> Floats:
    """Return each class's sum m of pairwise margins, from scores of votes + m / (3 (|m| + 1)).

    The votes jump at each decision boundary, so no smooth calibration fits the scores themselves.
    """
    fractions = 3 * (scores - np.rint(scores))
    margin_sums: Floats = fractions / (1 - np.abs(fractions))
    return margin_sums


def _read_member_schema(estimator: object) -> InputSchema:
    """Return the schema of a voting, stacking or target-transforming estimator's first member."""
    members = static.get_attribute(estimator, "estimators_", list)
    member = members[0] if members else static.get_attributes(estimator).get("regressor_")
    return create_model_adapter(member).description.features


def _read_quantile(estimator: object) -> float | None:
    """Return the level of the quantile that `estimator` predicts, or None if it is no quantile."""
    attributes, class_names = static.get_attributes(estimator), static.get_class_names(estimator)
    if "sklearn.TransformedTargetRegressor" in class_names:
        return create_model_adapter(attributes.get("regressor_")).description.quantile
    loss = (
        static.get_attribute(estimator, "loss", str)
        or static.get_attribute(estimator, "criterion", str)
        or static.get_attribute(estimator, "strategy", str)
    )
    if loss == "quantile" or "sklearn.QuantileRegressor" in class_names:
        return static.read_float(attributes.get("quantile", attributes.get("alpha")))
    return 0.5 if loss in {"absolute_error", "median"} else None


def _read_training_row_count(estimator: object) -> int | None:
    attributes = static.get_attributes(estimator)
    if static.get_class_names(attributes.get("tree_"))[0] == "sklearn.Tree":
        return int(attributes["tree_"].n_node_samples[0])
    shape = static.get_attribute(estimator, "shape_fit_", tuple)
    count = shape[0] if shape else attributes.get("_n_samples", attributes.get("n_samples_fit_"))
    return count if type(count) is int else None


def _compute_histogram_splits(estimator: Any) -> Floats:
    """Return (feature_count, 2) split counts and gains of a `HistGradientBoosting*` estimator."""
    nodes = np.concatenate([*(tree.nodes for tree in trees) for trees in estimator._predictors])
    nodes = nodes[nodes["is_leaf"] == 0]
    columns = nodes["feature_idx"]
    if estimator.is_categorical_ is not None:
        # The estimator moves the categorical columns to the front.
        columns = np.argsort(~estimator.is_categorical_, stable=True)[columns]
    statistics = np.column_stack([np.ones(len(nodes)), nodes["gain"]])
    return sum_by_column(columns, statistics, estimator.n_features_in_)


def _compute_ensemble_splits(estimator: Any) -> Floats | None:
    """Return split counts and gains summed over the members; None if any member has none."""
    members, feature_count = estimator.estimators_, estimator.n_features_in_
    members = members.ravel() if isinstance(members, np.ndarray) else members
    subsets = getattr(estimator, "estimators_features_", [np.arange(feature_count)] * len(members))
    total = np.zeros((feature_count, 2))
    for member, subset in zip(members, subsets, strict=True):
        statistics = compute_input_splits(create_model_adapter(member), len(subset))
        if isinstance(statistics, str):
            return None
        total += sum_by_column(subset, statistics, feature_count)
    return total
