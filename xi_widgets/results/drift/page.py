"""The page of `Drift.to_html`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from xi_widgets.results.drift.analysis import DriftAnalysis
from xi_widgets.results.drift.published import PublishedDistribution, publish_distributions
from xi_widgets.results.drift.sides import ROLES
from xi_widgets.results.drift.summary import describe_shift
from xi_widgets.results.export_policy import MIN_ROW_COUNT, find_near_constant_features
from xi_widgets.results.export_policy.partition import is_large_enough
from xi_widgets.results.report.document import (
    render_bar,
    render_document,
    render_heading,
    render_name,
)
from xi_widgets.results.report.heading import Heading
from xi_widgets.results.review.drift import summarize_drift
from xi_widgets.results.review.statement import Topic

MAX_FEATURES = 30
# With `MAX_FEATURES` and the limit on a name's length, this keeps a page under 1 MB.
MAX_K = 50


def render_drift_page(analysis: DriftAnalysis, title: str | None, notes: str | None) -> str:
    """Return the HTML of the summary, the largest shifts and their distributions."""
    heading = Heading(title, notes)
    _check_publishable(analysis)
    is_withheld = find_near_constant_features(analysis.features.context.dataset)
    columns = analysis.order[~is_withheld[analysis.order]][:MAX_FEATURES].tolist()
    by_anchor = {name: (shifts, 0) for name, shifts in analysis.outputs.items()}
    by_anchor |= {f"column-{column}": (analysis.features, column) for column in columns}
    published = publish_distributions(list(by_anchor.values())) if by_anchor else []
    distributions = dict(zip(by_anchor, published, strict=True))
    rows = dict(analysis.output_table.iterrows())
    rows |= {f"column-{column}": analysis.features.frame.iloc[column] for column in columns}
    body = [
        *_render_shifts(analysis, columns),
        render_heading("distributions", "How did it change?", "The share of each table's rows."),
        '<div class="grid">',
        *(
            _render_distribution(anchor, rows[anchor], distribution)
            for anchor, distribution in distributions.items()
        ),
        "</div>",
        render_heading("method", "About this page", _describe_limits(analysis, len(columns))),
    ]
    statements = summarize_drift(analysis, {c: distributions[f"column-{c}"] for c in columns})
    anchors = {Topic.DRIFT: "shifts", Topic.FEATURES: "shifts", Topic.DIRECTION: "distributions"}
    anchors |= {Topic.OUTPUTS: "distributions"} if analysis.outputs else {}
    reference, current = analysis.sides
    subtitle = f"{reference.row_count:,} reference rows · {current.row_count:,} current rows"
    return render_document(heading, "Drift", subtitle, statements, anchors, body)


def _check_publishable(analysis: DriftAnalysis) -> None:
    """Raise ValueError if `k` exceeds `MAX_K`, or a table has too few effective rows."""
    if analysis.k > MAX_K:
        raise ValueError(f"to_html supports k up to {MAX_K}; got k={analysis.k}. Use a smaller k.")
    for role, side in zip(ROLES, analysis.sides, strict=True):
        if not is_large_enough((side.weights[:, None] ** np.arange(3)).sum(axis=0), MIN_ROW_COUNT):
            raise ValueError(
                f"{role} has fewer than {MIN_ROW_COUNT} effective rows, so a page would describe "
                "individual rows. Export a comparison of larger tables."
            )


def _render_shifts(analysis: DriftAnalysis, columns: list[int]) -> Iterator[str]:
    """Yield the HTML table of the shift, and any importance, of each of `columns`."""
    frame, importance = analysis.features.frame, analysis.importance
    header = "" if importance is None else "<th>importance to the model"
    caption = "Shift is 0% for equal distributions, and 100% for ones that do not overlap."
    yield render_heading("shifts", "What changed?", caption)
    yield f"<table class=chart><thead><tr><th>feature<th>shift{header}<tbody>"
    for column in columns:
        row = frame.iloc[column]
        name = f'<a href="#column-{column}">{render_name(row.name)}</a>'
        yield f"<tr><th>{name}{' <small>drifted</small>' * bool(row['drifted'])}"
        yield render_bar(row["shift"], 1, "current" if row["drifted"] else "reference")
        if importance is not None:
            yield render_bar(importance[column], 1, "model")
    yield "</table>"


def _render_distribution(anchor: str, row: pd.Series, distribution: PublishedDistribution) -> str:
    """Return an HTML section with one column's distribution in both tables."""
    lines = [
        f'<section id="{anchor}">',
        f"<h3>{render_name(row.name)} <small>{describe_shift(row)}</small></h3>",
        "<table><thead><tr><th>value<th>reference<th>current<tbody>",
    ]
    for name, shares in zip(distribution.names, distribution.shares, strict=True):
        bars = map(render_bar, shares, [distribution.shares.max()] * 2, ROLES, strict=True)
        lines.append(f"<tr><th>{render_name(name)}{''.join(bars)}")
    return "\n".join([*lines, "</table></section>"])


def _describe_limits(analysis: DriftAnalysis, shown_count: int) -> str:
    """Return the page's footnote: the definition of shift, and what is merged or omitted."""
    feature_count = len(analysis.table)
    sentences = [
        (
            "Shift is the share of rows that would have to change cells to match the reference, "
            f"less chance. A cell here holds no row of a table, or {MIN_ROW_COUNT} or more. "
            "Cells are merged and bounds rounded to that end; shifts use the exact cells. "
            "Values out of range and new categories are not listed."
        ),
        # The number of dropped rows may be small.
        *(note for note in analysis.notes if not note.startswith("Left out")),
    ]
    if shown_count < feature_count:
        sentences.append(
            f"Shown are {shown_count} of {feature_count:,} features: the largest shifts among "
            f"those that do not differ in just 1 to {MIN_ROW_COUNT - 1} rows."
        )
    return " ".join(sentences)
