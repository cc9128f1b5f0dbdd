"""Validation of the arguments that performance metrics take."""

from numbers import Real
from typing import Any

from xi_widgets.core.counting.targets import Targets
from xi_widgets.core.stats.metrics import METRICS, Metric, MetricInputs, list_available_metrics


def check_metric_sources(targets: Targets, operation: str) -> None:
    """Raise an error that names `operation` unless there are true targets and predictions."""
    if targets.y_true is None:
        raise ValueError(
            f"{operation} needs the true target to compare the predictions with. "
            "Pass y to explain()."
        )
    if not targets.has_model:
        raise ValueError(
            f"{operation} needs a model to evaluate. Pass model or predictions to explain()."
        )


def check_threshold(threshold: Any, targets: Targets) -> float | None:
    """Return `threshold` as a float, or None for the model's own predicted labels."""
    if threshold is None:
        return None
    message = f"threshold must be a probability from 0 to 1, or None; got {threshold!r}."
    if isinstance(threshold, bool) or not isinstance(threshold, Real):
        raise TypeError(message)
    if not 0 <= float(threshold) <= 1:
        raise ValueError(
            f"{message} With link='score' it is the calibrated probability; to cut the score "
            f"itself, pass explain(predictions=score >= {threshold!r}) without link."
        )
    class_count = targets.row_values[0].class_count
    if targets.task.is_numeric or class_count != 2:
        cause = "is numeric" if targets.task.is_numeric else f"has {class_count:,}"
        raise ValueError(f"threshold needs two classes, but the target {cause}. Omit threshold.")
    if targets.proba is None:
        raise ValueError(
            "threshold needs probabilities, but the model gave only labels. Pass a model with "
            "predict_proba, or probabilities as predictions."
        )
    return float(threshold)


def check_metric(name: Any, inputs: MetricInputs, argument: str = "metric") -> Metric:
    """Return the metric called `name`, which must be available for `inputs`."""
    metric = METRICS.get(name) if isinstance(name, str) else None
    if metric is not None and metric.is_available(inputs):
        return metric
    if metric is None:
        cause = "is not a known metric"
    elif metric.task != inputs.task:
        cause = f"is for {metric.task.name}, but the task is {inputs.task.name}"
    elif metric.needs_quantile:
        cause = "needs a model that was fitted to a quantile or to the median"
    elif metric.needs_proba:
        cause = "needs probabilities, but the model gave only labels"
    else:
        cause = "needs a positive class: select one with .at(label=...)"
    names = ", ".join(repr(available.name) for available in list_available_metrics(inputs))
    raise ValueError(f"{argument}={name!r} {cause}. Available here: {names}.")
