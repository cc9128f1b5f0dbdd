"""Detects columns that identify rows."""

import re

import numpy as np

from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.findings.evidence import Evidence, PredictiveRowNumber, UniqueText
from xi_widgets.results.findings.finding import Finding, build_findings
from xi_widgets.results.findings.thresholds import THRESHOLDS
from xi_widgets.results.scores import compute_source_scores
from xi_widgets.results.significance import compute_source_p_values
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Bools, Ints, sum_groups

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|index|idx|key)$|^id[\W_]|^unnamed: 0$)|[a-z](Id|ID)$")


def detect_identifiers(
    context: AnalysisContext, unparsed_features: set[int | None]
) -> tuple[set[int], list[Finding]]:
    """Return the identifiers' indices and findings. Text in `unparsed_features` is exempt."""
    value_counts, present_row_counts = _count_values(context)
    is_text = find_text_identifiers(context)
    text_features = [
        feature for feature in np.flatnonzero(is_text).tolist() if feature not in unparsed_features
    ]
    source = context.sources[0]
    share = compute_source_scores(context, source).share

    def get_evidence(feature: int) -> Evidence:
        if is_text[feature]:
            return UniqueText(int(value_counts[feature]), int(present_row_counts[feature]))
        return PredictiveRowNumber(source, float(share[feature]))

    features = [*_find_predictive_row_numbers(context, source), *text_features]
    return set(features), build_findings("identifier", features, get_evidence)


def find_text_identifiers(context: AnalysisContext) -> Bools:
    """By feature, whether it is categorical and its values hardly repeat."""
    value_counts, present_row_counts = _count_values(context)
    is_unique = (value_counts >= THRESHOLDS.min_values_per_row * context.row_count) | (
        value_counts >= THRESHOLDS.min_values_per_present_row * present_row_counts
    )
    return np.asarray(
        (context.dataset.kinds == "categorical")
        & (value_counts >= THRESHOLDS.min_identifier_values)
        & is_unique
    )


def _count_values(context: AnalysisContext) -> tuple[Ints, Ints]:
    """By feature, the number of non-missing cells and of the rows in them."""
    cells = context.cells
    is_present = (~cells.is_missing).astype(np.int64)
    return sum_groups(is_present, cells.offsets), sum_groups(
        cells.row_counts * is_present, cells.offsets
    )


def _find_predictive_row_numbers(context: AnalysisContext, source: Source) -> list[int]:
    """Return the numeric identifiers on which `source` depends significantly."""
    dataset = context.dataset
    share = compute_source_scores(context, source).share
    candidates = np.flatnonzero(
        (dataset.kinds == "numeric") & (share >= THRESHOLDS.min_effect_share)
    )
    candidates = candidates[
        np.argsort(-share[candidates], stable=True)[: THRESHOLDS.max_scanned_features]
    ]
    row_numbers = np.array(
        [f for f in candidates.tolist() if _is_row_number(context, f)], dtype=np.int64
    )
    if not len(row_numbers):
        return []
    return list(
        row_numbers[
            compute_source_p_values(context.select_features(row_numbers), source)
            < THRESHOLDS.significance_level / len(context.feature_names)
        ].tolist()
    )


def _is_row_number(context: AnalysisContext, feature: int) -> bool:
    """Return whether the values are unique integers that are named as an ID, sorted or dense."""
    backend = context.backend
    low, high = context.cells.get_bounds(feature)
    has_missing = context.cells.is_missing[context.cells.get_slice(feature)].any()
    if (
        has_missing
        or backend.row_count < THRESHOLDS.min_identifier_values
        or not np.isfinite([low[0], high[-1]]).all()
    ):
        return False
    span = int(high[-1]) - int(low[0]) + 1
    if span < (1 - THRESHOLDS.min_row_share) * backend.row_count or not np.array_equal(
        low.round(), low
    ):
        return False
    is_named = bool(_ID_NAME.search(str(context.feature_names[feature]).strip()))
    integers = backend.get_integer_statistics(feature)
    if (
        integers is None
        or integers.distinct_count < (1 - THRESHOLDS.min_row_share) * backend.row_count
    ):
        return False
    # The birthday approximation of the repeats in a measurement with this span. It has none with
    # probability exp(-expected_repeats).
    expected_repeats = backend.row_count**2 / (2 * span)
    min_expected_repeats = max(
        np.log(THRESHOLDS.max_scanned_features / THRESHOLDS.significance_level),
        THRESHOLDS.min_effect_share * backend.row_count,
    )
    return is_named or integers.is_sorted or bool(expected_repeats >= min_expected_repeats)
