"""Sentences on drift that the Drift tab and the exported page share. They hold only scores."""

import pandas as pd

from xi_widgets.core.stats.metrics import METRICS
from xi_widgets.results.drift.performance import DriftPerformance
from xi_widgets.results.drift.shifts import MIN_SHIFT


def describe_shift(row: pd.Series) -> str:
    """Describe one row of `Drift.table` or `Drift.outputs`."""
    verdict = "drifted" if row["drifted"] else "not drifted"
    if _is_large_but_insignificant(row):
        verdict = "not significant"
    if row.get("undecided"):
        verdict = "may be overfitting alone, so not counted as drift"
    return f"Shift {max(row['shift'], 0):.0%}: {verdict}."


def describe_output(row: pd.Series, decimal_count: int) -> str:
    """Return a lower-case clause on one row of `Drift.outputs`."""
    shift = f"{max(row['shift'], 0):.{decimal_count}%}"
    if row["undecided"]:
        return f"the {row.name}'s shift ({shift}) may be overfitting alone"
    if _is_large_but_insignificant(row):
        return f"the {row.name}'s shift ({shift}) is not significant"
    return f"the {row.name} has {'' if row['drifted'] else 'not '}drifted (shift {shift})"


def _is_large_but_insignificant(row: pd.Series) -> bool:
    return bool(row["shift"] >= MIN_SHIFT and not row["drifted"])


def describe_loss(performance: DriftPerformance) -> str:
    """Return a sentence on the change in loss and its two parts, or on why it is unavailable."""
    if not all(side.has_model and side.has_target for side in performance.analysis.sides):
        return "Not compared: that needs the target and the model's predictions in both tables."
    if performance.has_training_reference:
        return (
            "Not compared: the reference appears to be the model's training rows, so overfitting "
            "would count as drift. Use earlier held-out rows as the reference."
        )
    try:
        parts = performance.decompose_loss(None)
    except ValueError:
        return "Not compared: decompose_loss() gives the reason."
    total, covariate, concept = (f"{value:+z.3g}".replace("-", "−") for value in parts)
    sentence = (
        f"The {METRICS[str(parts.name)].title} changed by {total} (lower is better): "
        f"{covariate} from different rows (covariate), and {concept} "
        "from a different relationship (concept) or from chance."
    )
    return " ".join(filter(None, [sentence, performance.overfitting_note]))
