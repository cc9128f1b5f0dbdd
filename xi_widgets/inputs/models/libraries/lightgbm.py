"""LightGBM: the native `Booster` and the scikit-learn estimators."""

from dataclasses import replace
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_matrix, issparse

from xi_widgets.core.task import TaskName
from xi_widgets.inputs.models import static
from xi_widgets.inputs.models.boosters import BoosterAdapter
from xi_widgets.inputs.models.description import (
    InputSchema,
    ModelDescription,
    PredictMethod,
)
from xi_widgets.inputs.models.scores import to_class_indices, to_probability_matrix
from xi_widgets.utils.arrays import Array, Floats

_LINKS = frozendict(
    binary="logit",
    cross_entropy="logit",
    multiclass="softmax",
    poisson="log",
    gamma="log",
    tweedie="log",
    regression="identity",
)
# These objectives fit either classes or numbers.
_AMBIGUOUS_OBJECTIVES = {"cross_entropy", "cross_entropy_lambda", "custom"}


class Adapter(BoosterAdapter):
    booster_class_name = "lightgbm.Booster"

    def describe_estimator(self) -> ModelDescription:
        description, booster = super().describe_estimator(), self._booster
        if not self._has_library_booster:
            return description
        header = _read_header(booster)
        objective = header.get("objective", "custom").split()[0]
        description = replace(
            description,
            is_fitted=True,
            features=_read_input_schema(booster),
            link=_LINKS.get(objective),
            loss=objective,
            quantile=_read_quantile(booster, objective),
        )
        if not self._is_native:
            classes = static.read_labels(static.get_attributes(self.estimator).get("_classes"))
            return replace(description, classes=classes)
        output_count = int(header["num_class"])
        if output_count > 1 or objective == "binary":
            return replace(description, task="classification", class_count=max(2, output_count))
        task: TaskName | None = None if objective in _AMBIGUOUS_OBJECTIVES else "regression"
        return replace(description, task=task)

    def get_predict_methods(self) -> tuple[PredictMethod | None, PredictMethod | None]:
        is_classifier = self.description.task == "classification"
        # One-vs-all outputs do not sum to 1, and a custom objective gives raw scores.
        has_probabilities = self.description.loss not in {"multiclassova", "custom"}
        if self._is_native:
            if not is_classifier:
                return self._predict_native, None
            if has_probabilities:
                return None, lambda rows: to_probability_matrix(self._predict_native(rows))
            return lambda rows: to_class_indices(self._predict_native(rows)), None
        if is_classifier and self.description.loss == "custom":
            return self._predict_labels_from_scores, None
        predict, predict_proba = super().get_predict_methods()
        return predict, predict_proba if has_probabilities else None

    def compute_split_statistics(self) -> Floats:
        # Like `predict`, this stops at the best iteration.
        return np.column_stack([*map(self._booster.feature_importance, ("split", "gain"))])

    def _predict_native(self, rows: Any) -> Any:
        """Return `Booster.predict` of `rows`, converting sparse rows to a float CSR matrix."""
        return self.model.predict(csr_matrix(rows, dtype=float) if issparse(rows) else rows)

    def _predict_labels_from_scores(self, rows: Any) -> Array:
        classes: Array = self.estimator.classes_
        return classes[to_class_indices(self.model.decision_function(rows))]


def _read_header(booster: Any) -> dict[str, str]:
    """The key=value lines before the first tree. A loaded model has no other record of them."""
    header = booster.model_to_string(num_iteration=1).partition("\n\n")[0]
    return dict(line.split("=", 1) for line in header.splitlines() if "=" in line)


def _read_quantile(booster: Any, objective: str) -> float | None:
    if objective != "quantile":
        return 0.5 if objective == "regression_l1" else None
    parameters = booster.model_to_string(num_iteration=1)
    return float(parameters.rpartition("\n[alpha: ")[2].partition("]")[0])


def _read_input_schema(booster: Any) -> InputSchema:
    names = tuple(booster.feature_name())
    # LightGBM generates these names for an array.
    is_unnamed = all(name == f"Column_{index}" for index, name in enumerate(names))
    categories = ()
    if booster.pandas_categorical:
        parameters = booster.params
        categories = parameters.get("categorical_column") or parameters.get("categorical_feature")
    return InputSchema(
        len(names), None if is_unnamed else names, category_indices=tuple(categories or ())
    )
