"""CatBoost models. Written from CatBoost's source, and not tested against the library."""

from dataclasses import replace

from xi_widgets.inputs.models import static
from xi_widgets.inputs.models.adapter import ModelAdapter
from xi_widgets.inputs.models.description import InputSchema, ModelDescription, PredictMethod

_LINKS = frozendict(
    Logloss="logit", CrossEntropy="logit", MultiClass="softmax", Poisson="log", RMSE="identity"
)
_CLASSIFICATION_LOSSES = {"Logloss", "CrossEntropy", "MultiClass", "MultiClassOneVsAll"}


class Adapter(ModelAdapter):
    missing_splits_reason = "CatBoost has no public method that counts splits per feature"

    def describe_estimator(self) -> ModelDescription:
        attributes = static.get_attributes(self.estimator)
        # The public properties delegate to this extension object, which has no user code.
        handle = attributes.get("_object")
        is_fitted = attributes.get("_random_seed") is not None
        if handle is None or not is_fitted or static.get_class_name(handle) != "_CatBoost":
            return ModelDescription(is_fitted=False)
        names = tuple(handle._get_feature_names())
        # CatBoost names the columns of an array by their indices.
        is_unnamed = all(name in {"", str(index)} for index, name in enumerate(names))
        classes = static.read_labels(handle._get_class_labels())
        loss = handle._get_params().get("loss_function")
        loss, _, parameters = loss.partition(":") if type(loss) is str else (None, "", "")
        alpha = parameters.partition("alpha=")[2].partition(";")[0]
        description = ModelDescription(
            is_fitted=True,
            task="regression",
            features=InputSchema(len(names) or None, None if is_unnamed else names),
            link=_LINKS.get(loss or ""),
            loss=loss,
            quantile=float(alpha or 0.5) if loss in {"Quantile", "MAE"} else None,
        )
        is_classifier = "catboost.CatBoostClassifier" in static.get_class_names(self.estimator)
        if is_classifier or classes or loss in _CLASSIFICATION_LOSSES:
            return replace(description, task="classification", classes=classes)
        return description

    def query_is_fitted(self) -> bool:
        return bool(self.description.is_fitted)

    def get_predict_methods(self) -> tuple[PredictMethod | None, PredictMethod | None]:
        predict, predict_proba = super().get_predict_methods()
        if self.description.task != "classification":
            return predict, None
        if predict_proba is None:
            # The base class `CatBoost` returns raw scores by default.
            predict = self._create_predict_method("Class")
            predict_proba = self._create_predict_method("Probability")
        # One-vs-all outputs do not sum to 1.
        return predict, None if self.description.loss == "MultiClassOneVsAll" else predict_proba

    def _create_predict_method(self, prediction_type: str) -> PredictMethod:
        return lambda rows: self.model.predict(rows, prediction_type=prediction_type)
