"""The base adapter, for any object that follows scikit-learn's estimator conventions."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from xi_widgets.core.task import TaskName
from xi_widgets.inputs.models import static
from xi_widgets.inputs.models.description import (
    InputSchema,
    ModelDescription,
    PredictMethod,
)
from xi_widgets.inputs.models.pipelines import UnwrappedModel, read_input_schema
from xi_widgets.inputs.models.scores import to_class_indices
from xi_widgets.inputs.models.vectorizers import predict_texts, starts_with_vectorizer
from xi_widgets.inputs.tables.adapters import TableAdapter
from xi_widgets.utils.arrays import Array, Floats

PREDICT_METHOD_NAMES = ("predict", "predict_proba")

_TASKS: frozendict[str, TaskName] = frozendict(classifier="classification", regressor="regression")


class ModelAdapter:
    """A uniform interface to a model. The library of the final estimator selects the subclass.

    The constructor, `is_predictor` and `describe_estimator` read stored attributes only, so they
    are safe on any object in a notebook. `bind` and the other methods may run the model's code.

    Attributes
    ----------
    predict, predict_proba
        Set by `bind`. Each takes a batch of rows, and is None if the model has no such output.
    uses_margins
        Set by `bind`: whether `decision_function` takes the role of a missing `predict_proba`.
    is_network
        Whether the model is a neural network, whose raw outputs may be logits.
    """

    predict: PredictMethod | None = None
    predict_proba: PredictMethod | None = None
    uses_margins = False
    is_network = False
    missing_splits_reason = "the model is not made of trees"

    def __init__(self, unwrapped: UnwrappedModel) -> None:
        self.model = unwrapped.model
        self.transformers = unwrapped.transformers
        self.estimator = unwrapped.estimator
        self.component_ids = unwrapped.component_ids
        self.description = self.describe_estimator()
        if self.transformers:
            features = read_input_schema(self.transformers[0])
            self.description = replace(self.description, features=features)

    def __getstate__(self) -> dict[str, Any]:
        # The predict methods may be closures, which a copy would share with the original model.
        return vars(self) | {name: getattr(self, name) is not None for name in PREDICT_METHOD_NAMES}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for name, method in zip(PREDICT_METHOD_NAMES, self._adapt_predict_methods(), strict=True):
            setattr(self, name, method if state[name] else None)

    @property
    def name(self) -> str:
        """The model's name for messages; by default, the final estimator's class name."""
        return static.get_class_name(self.estimator)

    @property
    def predict_scores(self) -> PredictMethod | None:
        """`predict_proba`, or `decision_function` if `uses_margins`."""
        return self.model.decision_function if self.uses_margins else self.predict_proba

    def is_predictor(self) -> bool:
        """Whether the final estimator is an instance with a method that predicts."""
        class_names = static.get_class_names(self.estimator)
        attributes = static.get_attributes(self.estimator)
        return {"builtins.type", "builtins.module"}.isdisjoint(class_names) and any(
            static.has_member(self.estimator, name) or callable(attributes.get(name))
            for name in (*PREDICT_METHOD_NAMES, "decision_function")
        )

    def describe_estimator(self) -> ModelDescription:
        """Describe the final estimator without running user code."""
        attributes = static.get_attributes(self.estimator)
        class_names = static.get_class_names(self.estimator)
        classes = static.read_labels(attributes.get("classes_"))
        task: TaskName | None = None
        if "sklearn.RegressorMixin" in class_names:
            task, classes = "regression", None
        elif "sklearn.ClassifierMixin" in class_names or classes:
            task = "classification"
        is_fitted = any(name.endswith("_") and not name.startswith("__") for name in attributes)
        return ModelDescription(
            is_fitted=is_fitted if is_fitted or "sklearn.BaseEstimator" in class_names else None,
            task=task,
            classes=classes,
            features=read_input_schema(self.estimator),
        )

    def get_predict_methods(self) -> tuple[PredictMethod | None, PredictMethod | None]:
        """The functions that return labels or numbers, and probabilities."""
        predict, predict_proba = (getattr(self.model, name, None) for name in PREDICT_METHOD_NAMES)
        if predict is None and predict_proba is None and hasattr(self.model, "decision_function"):
            predict = self._predict_from_margins
        return (
            predict if callable(predict) else None,
            predict_proba if callable(predict_proba) else None,
        )

    def _predict_from_margins(self, rows: Any) -> Array:
        """Return the classes that `decision_function` favours; its values if there are none."""
        margins, classes = self.model.decision_function(rows), getattr(self.model, "classes_", None)
        return (
            np.asarray(margins) if classes is None else np.take(classes, to_class_indices(margins))
        )

    def adapt_input(self, method: PredictMethod, table: TableAdapter) -> PredictMethod:
        """Return one of the predict methods as a function of the batches of `table`."""
        return method

    def compute_gradient(self, rows: Any, column: int) -> Array:
        """The derivatives of an output `column` by `rows`, in their shape; see `has_gradient`."""
        raise NotImplementedError

    @property
    def has_gradient(self) -> bool:
        """Whether the library can differentiate `predict`."""
        return False

    def compute_split_statistics(self) -> Floats | None:
        """Split count and total gain per input of the final estimator; None if it has no trees.

        Only the trees that `predict` uses are counted. The shape is (feature_count, 2).
        """
        return None

    def query_is_fitted(self) -> bool:
        """Whether the model is fitted, by its own methods where it has them."""
        estimator = self.estimator
        if static.has_member(estimator, "__sklearn_is_fitted__"):
            return bool(estimator.__sklearn_is_fitted__())
        if self.description.is_fitted is not False:
            return True
        return not hasattr(estimator, "fit") or not _get_sklearn_tag(estimator, "requires_fit")

    def _adapt_predict_methods(self) -> list[PredictMethod | None]:
        """Return `get_predict_methods`, made to accept tables if the model takes only texts."""
        methods = list(self.get_predict_methods())
        if not starts_with_vectorizer(self.model):
            return methods
        return [None if method is None else partial(predict_texts, method) for method in methods]

    def bind(self) -> None:
        """Set the predict methods, and complete the description from the model's properties."""
        self.predict, self.predict_proba = self._adapt_predict_methods()
        description, features = self.description, self.description.features
        if features.count is None:
            features = _query_input_schema((*self.transformers, self.estimator)[0])
        task = description.task or _TASKS.get(_get_sklearn_tag(self.estimator, "estimator_type"))
        classes = None if task == "regression" else getattr(self.model, "classes_", None)
        if classes is not None and len(classes):
            description, task = replace(description, classes=tuple(classes)), "classification"
        self.description = replace(description, is_fitted=True, task=task, features=features)
        self.uses_margins = (
            self.predict_proba is None
            and description.classes is not None
            and hasattr(self.model, "decision_function")
            # One-vs-one margins have a column per pair of classes.
            and (
                len(description.classes) == 2
                or getattr(self.estimator, "decision_function_shape", None) != "ovo"
            )
        )


def _query_input_schema(step: Any) -> InputSchema:
    """Return the `InputSchema` of `step` through `getattr`, which may run the model's code."""
    names = getattr(step, "feature_names_in_", None)
    if names is not None:
        return InputSchema(len(names), tuple(np.asarray(names, dtype=object).tolist()))
    count = getattr(step, "n_features_in_", None)
    return InputSchema(int(count) if isinstance(count, int | np.integer) and count > 0 else None)


def _get_sklearn_tag(estimator: Any, name: str) -> Any:
    try:
        return getattr(estimator.__sklearn_tags__(), name)
    except AttributeError:
        return None
