"""XGBoost: the native `Booster` and the scikit-learn estimators."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_matrix, issparse
lazy from scipy.special import expit, softmax
lazy from xgboost import DMatrix
lazy from xgboost.core import XGBoostError

from xi_widgets.inputs.models import static
from xi_widgets.inputs.models.boosters import BoosterAdapter
from xi_widgets.inputs.models.description import InputSchema, ModelDescription, PredictMethod
from xi_widgets.inputs.models.scores import to_class_indices, to_probability_matrix
from xi_widgets.utils.arrays import Array, Floats

_LINKS = frozendict(
    {
        "binary:logistic": "logit",
        "binary:logitraw": "logit",
        "reg:logistic": "logit",
        "multi:softmax": "softmax",
        "multi:softprob": "softmax",
        "count:poisson": "log",
        "reg:gamma": "log",
        "reg:tweedie": "log",
        "reg:squarederror": "identity",
    }
)


class Adapter(BoosterAdapter):
    booster_class_name = "xgboost.Booster"
    _is_linear = False

    def describe_estimator(self) -> ModelDescription:
        description, booster = super().describe_estimator(), self._booster
        if not self._has_library_booster:
            return description
        try:
            feature_count = booster.num_features()
            config = json.loads(booster.save_config())["learner"]
        except XGBoostError:  # Raised by a Booster that was neither trained nor loaded.
            return replace(description, is_fitted=False)
        self._is_linear = config["gradient_booster"]["name"] == "gblinear"
        objective = config["objective"]["name"]
        output_count = int(config["learner_model_param"]["num_class"])
        class_count = max(2, output_count)
        categories = [i for i, kind in enumerate(booster.feature_types or ()) if kind == "c"]
        names = static.read_labels(booster.feature_names)
        description = replace(
            description,
            is_fitted=True,
            features=InputSchema(feature_count, names, category_indices=tuple(categories)),
            link=_LINKS.get(objective),
            loss=objective,
            quantile=_read_quantile(config["objective"]),
        )
        if not self._is_native:
            is_classifier = description.task == "classification"
            return replace(description, classes=(*range(class_count),) if is_classifier else None)
        if output_count > 1 or objective.startswith("binary:"):
            return replace(description, task="classification", class_count=class_count)
        # reg:logistic fits either classes or proportions.
        return replace(description, task=None if objective == "reg:logistic" else "regression")

    def query_is_fitted(self) -> bool:
        if self._is_native:
            return self.description.is_fitted is not False
        return super().query_is_fitted()

    def get_predict_methods(self) -> tuple[PredictMethod | None, PredictMethod | None]:
        objective = self.description.loss
        if not self._is_native:
            predict, predict_proba = super().get_predict_methods()
            if predict_proba and objective == "binary:logitraw":
                # The second column holds the margin.
                return predict, lambda rows: _convert_margins(predict_proba(rows)[:, 1])
            return predict, None if objective == "binary:hinge" else predict_proba
        if self.description.task != "classification":
            return self._predict_native, None
        if objective in {"binary:logitraw", "multi:softmax"}:
            return None, lambda rows: _convert_margins(self._predict_native(rows, is_margin=True))
        if objective in {"binary:logistic", "multi:softprob"}:
            return None, lambda rows: to_probability_matrix(self._predict_native(rows))
        return lambda rows: to_class_indices(self._predict_native(rows)), None

    def compute_split_statistics(self) -> Floats | None:
        if self._is_linear:
            return None
        booster = self._booster
        # An estimator predicts with the trees up to the best iteration, a Booster with all.
        if not self._is_native and hasattr(booster, "best_iteration"):
            booster = booster[: booster.best_iteration + 1]
        counts, gains = (booster.get_score(importance_type=k) for k in ("weight", "total_gain"))
        names = booster.feature_names or [f"f{index}" for index in range(booster.num_features())]
        return np.array([[counts.get(name, 0), gains.get(name, 0)] for name in names], dtype=float)

    def _predict_native(self, rows: Any, *, is_margin: bool = False) -> Any:
        """Return the `Booster`'s predictions for `rows`, or its raw margins if `is_margin`."""
        rows = csr_matrix(rows) if issparse(rows) else rows
        if self._is_linear:  # gblinear does not implement inplace_predict.
            matrix = DMatrix(rows)
            return self.model.predict(matrix, output_margin=is_margin, validate_features=False)
        return self.model.inplace_predict(rows, predict_type="margin" if is_margin else "value")


def _convert_margins(margins: Array) -> Array:
    """The probability matrix for the margins of a logistic or softmax objective."""
    margins = margins.astype(np.float64)
    return to_probability_matrix(softmax(margins, axis=1) if margins.ndim == 2 else expit(margins))


def _read_quantile(objective: dict[str, Any]) -> float | None:
    """Return the level of a model of one quantile, from the configuration of its objective."""
    if objective["name"] != "reg:quantileerror":
        return 0.5 if objective["name"] == "reg:absoluteerror" else None
    levels = objective["quantile_loss_param"]["quantile_alpha"].strip("[]()")
    return None if "," in levels else float(levels)
