"""statsmodels results, fitted with the formula or the array interface."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
lazy import narwhals.stable.v2 as nw

from xi_widgets.inputs.models import static
from xi_widgets.inputs.models.adapter import ModelAdapter
from xi_widgets.inputs.models.description import InputSchema, ModelDescription, PredictMethod
from xi_widgets.inputs.models.scores import to_probability_matrix
from xi_widgets.utils.arrays import Array

_CONSTANT_NAME = "const"
_LINKS = frozendict(
    Logit="logit", Probit="probit", MNLogit="softmax", Poisson="log", OLS="identity"
)
# Q("name"), `name`, a string literal (skipped), or an identifier that is not a function,
# an attribute or a keyword argument.
_FORMULA_VARIABLE = re.compile(
    r"""Q\(\s*(["'])(?P<quoted>.*?)\1\s*\)|`(?P<backticked>.*?)`|"[^"]*"|'[^']*'"""
    r"|(?<![\w.])(?P<identifier>[^\W\d]\w*+)(?!\s*\(|\s*=[^=])"
)


class Adapter(ModelAdapter):
    # A binomial GLM on a categorical response predicts the probability of its first level.
    _predicts_first_class = False

    @property
    def _results(self) -> Any:
        """The results object, without its wrapper."""
        return static.get_attributes(self.estimator).get("_results", self.estimator)

    @property
    def _specification(self) -> Any:
        """The model instance that produced the results. None for an unfitted model."""
        return static.get_attributes(self._results).get("model")

    @property
    def _data(self) -> Any:
        """The model's `ModelData`, which holds the training arrays and their names."""
        return static.get_attributes(self._specification).get("data")

    @property
    def name(self) -> str:
        is_fitted = self._specification is not None
        return static.get_class_name(self._specification) if is_fitted else super().name

    def is_predictor(self) -> bool:
        if self._specification is None:
            return super().is_predictor()
        # A time series model's `predict` takes a date range, not rows.
        class_names = static.get_class_names(self._specification)
        return "statsmodels.Model" in class_names and (
            "statsmodels.TimeSeriesModel" not in class_names
        )

    def describe_estimator(self) -> ModelDescription:
        specification = self._specification
        if specification is None:
            return ModelDescription(is_fitted=False)
        attributes = static.get_attributes(specification)
        class_names = static.get_class_names(specification)
        family, endog = attributes.get("family"), attributes.get("endog")
        link = static.get_attributes(family).get("_link")
        description = ModelDescription(
            is_fitted=True,
            task="regression",
            features=self._read_input_schema(),
            link=_LINKS.get(self.name) if link is None else static.get_class_name(link).lower(),
            loss=self.name if family is None else static.get_class_name(family),
            quantile=static.read_float(static.get_attributes(self._results).get("q")),
            training_row_count=len(endog) if type(endog) is np.ndarray else None,
        )
        classifier = replace(description, task="classification")
        if "statsmodels.MultinomialModel" in class_names:
            levels = static.get_attribute(specification, "_ynames_map", dict) or {}
            return replace(classifier, classes=tuple(map(_parse_level, levels.values())) or None)
        if "statsmodels.OrderedModel" in class_names:
            return replace(classifier, classes=static.read_labels(attributes.get("labels")))
        is_binomial = "statsmodels.Binomial" in static.get_class_names(family)
        if not is_binomial and "statsmodels.BinaryModel" not in class_names:
            return description
        if response_levels := self._read_response_levels():
            self._predicts_first_class = True
            return replace(classifier, classes=response_levels)
        if type(endog) is np.ndarray and np.isin(endog, (0, 1)).all():
            return replace(classifier, class_count=2)
        # The response holds proportions, or `remove_data` has discarded it.
        return replace(description, task=None)

    def query_is_fitted(self) -> bool:
        return bool(self.description.is_fitted)

    def get_predict_methods(self) -> tuple[PredictMethod | None, PredictMethod | None]:
        if not self.is_predictor():
            return None, None
        if self.description.task == "classification":
            return None, self._predict_probabilities
        return self._predict_response, None

    def _predict_probabilities(self, rows: Any) -> Array:
        probabilities = to_probability_matrix(self._predict_response(rows))
        return probabilities[:, ::-1] if self._predicts_first_class else probabilities

    def _predict_response(self, rows: Any) -> Array:
        """Return `predict` of `rows`, converted to the model's input type, with any constant."""
        if self._read_formula() is not None:
            frame = nw.from_native(rows, pass_through=True)
            rows = frame.to_pandas() if isinstance(frame, nw.DataFrame) else rows
            return np.asarray(self.model.predict(rows))
        if isinstance(rows, pd.DataFrame):
            rows = rows.to_numpy(float, na_value=np.nan)
        matrix, features = np.asarray(rows, dtype=float), self.description.features
        if features.names and features.optional_names and matrix.shape[1] < len(features.names):
            matrix = np.insert(matrix, features.names.index(_CONSTANT_NAME), 1.0, axis=1)
        return np.asarray(self.model.predict(matrix))

    def _read_formula(self) -> str | None:
        """Return the model's formula, "" if it is not text, or None if it has none."""
        if "formula" not in static.get_attributes(self._specification):
            return None
        return static.get_attribute(self._specification, "formula", str) or ""

    def _read_cached_names(self, key: str) -> tuple[Any, ...]:
        """Return the names cached under `key`, "xnames" or "ynames"; empty if there are none."""
        cache = static.get_attribute(self._data, "_cache", dict) or {}
        return static.read_labels(cache.get(key)) or ()

    def _read_response_levels(self) -> tuple[Any, ...] | None:
        """The levels of a response that the formula expanded to "y[first]" and "y[second]"."""
        endog: Any = static.get_attributes(self._data).get("orig_endog")
        if static.get_class_names(endog)[0] == "formulaic.ModelMatrix":
            endog = endog.__wrapped__
        is_frame = type(endog) is pd.DataFrame
        names = endog.columns.tolist() if is_frame else self._read_cached_names("ynames")
        response = (self._read_formula() or "").partition("~")[0]
        matches = re.fullmatch(r"(.+?)\[(.*)\]\n\1\[(.*)\]", "\n".join(map(str, names)))
        if not response or len(names) != 2 or matches is None:
            return None
        return _parse_level(matches[2]), _parse_level(matches[3])

    def _read_input_schema(self) -> InputSchema:
        data = static.get_attributes(self._data)
        if (formula := self._read_formula()) is not None:
            return _read_formula_schema(formula, data.get("frame"))
        exog = data.get("orig_exog")
        if type(exog) is np.ndarray:
            return InputSchema(exog.shape[1] if exog.ndim == 2 else 1)
        if type(exog) is pd.DataFrame:
            names = tuple(exog.columns.tolist())
        elif type(exog) is pd.Series:
            return InputSchema(1, None if exog.name is None else (exog.name,))
        else:
            # After `remove_data`, the parameter names remain if they were ever read.
            names = self._read_cached_names("xnames")
            extra_count = static.get_attribute(self._specification, "k_extra", int) or 0
            names = names[: len(names) - extra_count]
        is_generated = all(re.fullmatch(r"const|x?\d+", str(name)) for name in names)
        if is_generated and (exog is None or not all(type(name) is str for name in names)):
            return InputSchema(len(names) or None)
        has_constant = data.get("const_idx") is not None and _CONSTANT_NAME in names
        return InputSchema(len(names), names, frozenset([_CONSTANT_NAME] * has_constant))


def _read_formula_schema(formula: str, frame: object) -> InputSchema:
    """The columns of the training frame that the formula's right-hand side refers to."""
    predictors = formula.partition("~")[2]
    # formulaic expands "." to all columns; the formula then selects them by name itself.
    if type(frame) is not pd.DataFrame or re.search(r"(?<![\w)\]])\.(?!\w)", predictors):
        return InputSchema()
    variables = {*match.groupdict().values() for match in _FORMULA_VARIABLE.finditer(predictors)}
    names = tuple(name for name in frame.columns if type(name) is str and name in variables)
    return InputSchema(len(names), names) if names else InputSchema()


def _parse_level(level: Any) -> Any:
    """Recover a boolean or a number from the string that statsmodels stores for it."""
    if level in {"False", "True"}:
        return level == "True"
    if type(level) is str and re.fullmatch(r"-?(0|[1-9]\d*)(\.0)?", level):
        return int(level.removesuffix(".0"))
    return level
