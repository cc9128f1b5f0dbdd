"""Formats the findings about the model, limited to what a `Disclosure` permits."""

from typing import assert_never

from xi_widgets.inputs.tables.text import format_values
from xi_widgets.results.dataset import Dataset
from xi_widgets.results.disclosure import Disclosure
from xi_widgets.results.findings import model_evidence as ev
from xi_widgets.results.findings.actions import Action
from xi_widgets.results.findings.finding import Finding
from xi_widgets.results.findings.formatting import (
    format_cell_condition,
    format_class,
    format_feature_name,
    format_observed_and_expected,
    format_percent,
    format_row_count,
    format_target_name,
    get_named_class,
)
from xi_widgets.results.slices.conditions import format_rule

_TRAINING_QUESTION = (
    "Is the gap in its training data too? If so, it underfits; if not, it overfits or the data "
    "has changed."
)
_DRIFT_STATEMENT = "These rows have drifted from the reference, which can explain it."


def format_model_evidence(
    dataset: Dataset, finding: Finding, evidence: ev.ModelEvidence, disclosure: Disclosure
) -> str:
    """Return the message of `finding`, whose evidence is `evidence`."""
    match evidence:
        case ev.ResidualGap():
            assert finding.feature is not None
            observation = _format_gap(dataset, finding.feature, evidence, disclosure)
            return f"{observation} {_format_gap_cause(dataset, finding, evidence, disclosure)}"
        case ev.CalibrationGap():
            observation = _format_calibration_gap(dataset, evidence, disclosure)
            return f"{observation} {_format_calibration_cause(dataset, finding, evidence)}"
        case ev.SwappedClasses():
            return _format_swapped_classes(dataset, evidence, disclosure)
        case ev.ErrorSlice():
            return _format_error_slice(dataset, evidence, disclosure)
        case ev.TrainingRows():
            return _format_training_rows(dataset, evidence)
        case ev.BaselinePerformance():
            comparison = "worse" if evidence.high < evidence.baseline else "not measurably better"
            return (
                f"The model is {comparison} than a constant prediction: its "
                f"{evidence.metric_title} is {evidence.value:z.2f} (95% interval "
                f"{evidence.low:z.2f} to {evidence.high:z.2f}), against {evidence.baseline:.2f}. "
                "Are the predictions for this target, and in the order of these rows? If so, it "
                "has learned little that holds here."
            )
        case _:
            assert_never(evidence)


def _format_means(dataset: Dataset, column: int, means: ev.Means) -> str:
    """Return a clause such as "31% are 'yes' and the model expects 12%"."""
    if (quantile := dataset.backend.targets.quantile) is not None:
        return (
            f"{format_target_name(dataset)} is at or below the prediction in "
            f"{format_percent(means.observed)} and the model aims at {100 * quantile:g}%"
        )
    observed, expected = format_observed_and_expected(
        dataset, column, means.observed, means.expected
    )
    return f"{observed} and the model expects {expected}"


def _format_rows(row_count: int, is_estimated: bool) -> str:
    return f"{'about ' * is_estimated}{format_row_count(row_count)}"


def _format_gap(dataset: Dataset, feature: int, gap: ev.ResidualGap, disclosure: Disclosure) -> str:
    """Return the sentences that state a feature's gap."""
    class_count = len(dataset.inputs.classes)
    # Two classes share one residual column, and the message may name either.
    classes = range(class_count) if class_count <= 2 else [gap.column]
    cells = (dataset, feature, gap.first_cell, gap.last_cell)
    # A coverage counts rows, of which too few may remain on either side of the prediction.
    allows_means = disclosure.allows_row_values or dataset.backend.targets.quantile is None
    if (
        allows_means
        and all(map(disclosure.allows_class, classes))
        and disclosure.allows_cells(*cells)
    ):
        text = (
            f"Where {format_cell_condition(*cells, disclosure)} "
            f"({format_row_count(gap.means.row_count)}), "
            f"{_format_means(dataset, gap.column, gap.means)}"
        )
        if gap.other_means and disclosure.allows_row_values:
            text += f"; in the other rows, {_format_means(dataset, gap.column, gap.other_means)}"
    else:
        text = f"The model's errors depend on {format_feature_name(dataset, feature)}"
    if gap.masking_feature is None:
        return f"{text}."
    masking_name = format_feature_name(dataset, gap.masking_feature)
    return f"{text}. The gap in {masking_name} hides part of this."


def _format_gap_cause(
    dataset: Dataset, finding: Finding, gap: ev.ResidualGap, disclosure: Disclosure
) -> str:
    """Return what is known of the cause of a gap, and the advice or the deciding question."""
    assert finding.feature is not None
    name, reference = format_feature_name(dataset, finding.feature), gap.reference
    if Action.ADD_FEATURE in finding.actions:
        if gap.has_feature is None:
            return (
                f"Does the model lack {name}, and is its value known before the outcome? "
                "If both, add it."
            )
        return f"The model lacks {name}. Is its value known before the outcome? If so, add it."
    if gap.may_be_quantile:
        return (
            "Are the predictions meant as means? A correct median or quantile has such gaps where "
            "the target's spread varies."
        )
    sentences = []
    if gap.is_overused:
        subject = f"The model has {name}, and its predictions follow it"
        subject = subject if gap.has_feature else f"The predictions follow {name}"
        sentences.append(f"{subject} more than these rows support.")
    elif gap.has_feature is not None:
        statement = "already takes {} as an input" if gap.has_feature else "lacks {}"
        sentences.append(f"The model {statement.format(name)}.")
    if reference and reference.means and disclosure.allows_row_values:
        rows = _format_rows(reference.means.row_count, reference.means.is_estimated)
        means = _format_means(dataset, gap.column, reference.means)
        sentences.append(f"In the reference ({rows}), {means}.")
    if gap.has_drift and reference and reference.shift is not None:
        shift = f" (shift {format_percent(reference.shift)})" * disclosure.allows_row_values
        sentences.append(
            f"{name} has drifted from the reference{shift}, which can explain the gap."
        )
    elif gap.has_drift:
        sentences.append(_DRIFT_STATEMENT)
    elif reference and reference.has_same_gap:
        sentences.append("The gap is in both tables. Does a more flexible model close it?")
    elif reference and reference.means:
        sentences.append(
            "The gap is new: either the relationship has drifted, or the model overfits the "
            "reference. Does cross-validation on the reference show it?"
        )
    else:
        sentences.append(_TRAINING_QUESTION)
    return " ".join(sentences)


def _format_calibration_gap(
    dataset: Dataset, gap: ev.CalibrationGap, disclosure: Disclosure
) -> str:
    """Return the sentences that state the bias over all rows and in a range of predictions."""
    has_classes = bool(dataset.inputs.classes)
    # A range of predictions is no union of published cells, and a class may be withheld.
    if not disclosure.allows_row_values:
        extent = "on average" if gap.overall else "in part of their range"
        return f"The model's {'probabilities' if has_classes else 'predictions'} are off {extent}."
    sentences = []
    if means := gap.overall:
        rows = "a sample of the rows" if means.is_estimated else f"all {means.row_count:,} rows"
        sentences.append(f"Over {rows}, {_format_means(dataset, gap.column, means)}.")
    if gap.coverage is not None:
        sentences.append(
            f"In {format_percent(gap.coverage)} of them, {format_target_name(dataset)} is at or "
            "below the prediction."
        )
    if span := gap.prediction_range:
        bounds, subject = (span.low, span.high), "predicts"
        texts = [f"{bound:z,.12g}" for bound in bounds]
        if has_classes:
            class_index = get_named_class(dataset, gap.column)
            if len(dataset.inputs.classes) == 2 and class_index == 0:
                bounds = 1 - span.high, 1 - span.low
            subject = f"gives {format_class(dataset, class_index)} a probability of"
            texts = [f"{100 * bound:z.6g}%" for bound in bounds]
        sentences.append(
            f"Where the model {subject} {' to '.join(dict.fromkeys(texts))} "
            f"({_format_rows(span.means.row_count, span.means.is_estimated)}), "
            f"{_format_means(dataset, gap.column, span.means)}."
        )
    return " ".join(sentences)


def _format_calibration_cause(dataset: Dataset, finding: Finding, gap: ev.CalibrationGap) -> str:
    """Return what may cause a miscalibration, and the advice or the deciding question."""
    if gap.coverage is not None:
        return (
            "Are the predictions meant as means? If they are medians or quantiles, "
            "this is no fault: only an estimator passed as model= declares its loss. If they are "
            "means, has the target's level changed since training?"
            f"{f' {_DRIFT_STATEMENT}' * gap.has_drift}"
        )
    if gap.has_drift:
        return _DRIFT_STATEMENT
    if Action.CALIBRATE in finding.actions:
        remedy = (
            "calibrate it on held-out rows like these, for instance with scikit-learn's "
            "CalibratedClassifierCV."
        )
        if gap.may_be_training_rows:
            return f"If it was fitted on these rows, explain it on others; if not, {remedy}"
        question = "Was it fitted with class weights, or on other class shares? "
        return f"{question * bool(gap.overall)}If you rely on its probabilities, {remedy}"
    if gap.overall and dataset.backend.targets.quantile is None:
        return (
            "Has the target's level changed since training, or does the model predict something "
            "other than its mean, such as a median, a quantile or a logarithm?"
        )
    if gap.may_be_training_rows:
        return (
            "Was it fitted on these rows? If so, explain it on others; if not, its predictions "
            "vary too little."
        )
    return _TRAINING_QUESTION


def _format_swapped_classes(
    dataset: Dataset, evidence: ev.SwappedClasses, disclosure: Disclosure
) -> str:
    question = (
        "Are the probability columns in the order of the classes, and is y coded as in training?"
    )
    indices = evidence.class_index, evidence.other_index
    if not all(map(disclosure.allows_class, indices)):
        return f"The probabilities of a class rank its rows backwards. {question}"
    own, other = (format_class(dataset, index) for index in indices)
    return (
        f"The probabilities of {own} rank its rows backwards: their ROC AUC is "
        f"{evidence.auc:.2f}, while those of {other} reach {evidence.other_auc:.2f}. {question}"
    )


def _format_error_slice(dataset: Dataset, evidence: ev.ErrorSlice, disclosure: Disclosure) -> str:
    names = " and ".join(format_values([each.feature]) for each in evidence.conditions)
    cause = f"Are those rows' targets right? {_TRAINING_QUESTION}"
    cause = f"{_DRIFT_STATEMENT if evidence.has_drift else cause} See find_slices()."
    # The rule's bounds are values of single rows, and its rows are no union of published cells.
    if not disclosure.allows_row_values:
        return f"The model is systematically wrong for some values of {names}. {cause}"
    if dataset.inputs.task.is_numeric:
        loss = "an MAE" if dataset.backend.targets.quantile is None else "a pinball loss"
        result = (
            f"the predictions are biased, with {loss} of {evidence.value:.4g} against "
            f"{evidence.overall:.4g} overall"
        )
    else:
        result = (
            f"the error rate is {format_percent(evidence.value)} against "
            f"{format_percent(evidence.overall)} overall, and the model expects "
            f"{format_percent(evidence.expected)}"
        )
    rows = _format_rows(evidence.row_count, evidence.is_estimated)
    return f"Where {format_rule(evidence.conditions)} ({rows}), {result}. {cause}"


def _format_training_rows(dataset: Dataset, evidence: ev.TrainingRows) -> str:
    is_numeric = dataset.inputs.task.is_numeric
    score = f"R² {evidence.fit:.2f}" if is_numeric else f"accuracy {format_percent(evidence.fit)}"
    inference = "It was probably fitted on these rows"
    statements = {
        "same_rows": f"was fitted on these rows ({score})",
        "overlap": f"was fitted on some or all of these rows ({score})",
        "perfect_fit": "is right on every row, and was fitted on as many "
        f"({dataset.backend.row_count:,}). {inference}",
        "too_few_errors": f"has {score}, while its own probabilities expect "
        f"{format_percent(evidence.statistic)}. {inference}",
        "fits_noise": f"({score}) has residuals that rise with its predictions (correlation "
        f"{evidence.statistic:.2f}), but not with the features. {inference}",
    }
    return (
        f"The model {statements[evidence.reason]}, so its scores here copy the data's and hide "
        "its faults. Explain it on held-out rows."
    )
