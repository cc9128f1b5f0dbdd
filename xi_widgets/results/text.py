"""The ranking as plain text, for terminals."""

import numpy as np

from xi_widgets.results.assumptions import format_dependence
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.scores import compute_source_scores, rank_features
from xi_widgets.results.source import Source
from xi_widgets.results.summary import format_headline, format_output_caveat, format_settings
from xi_widgets.utils.arrays import Ints

_MAX_FEATURES = 20
_MAX_NAME_LENGTH = 28
_BAR_WIDTH = 14


def format_excess(context: AnalysisContext, source: Source, features: Ints) -> list[str]:
    """Return the excess of `features` as every ranking prints it, with the same decimals."""
    max_excess = max(compute_source_scores(context, s).excess.max() for s in context.sources)
    decimals = int(np.clip(1 - np.floor(np.log10(max_excess)), 3, 5)) if max_excess > 1e-9 else 3
    excess = compute_source_scores(context, source).excess[features]
    return [f"{value:z.{decimals}f}" for value in excess]


def format_ranking(context: AnalysisContext) -> str:
    """Return the leading features' excess as a text table with bars."""
    order = rank_features(context)
    top_features = order[:_MAX_FEATURES]
    names = [_truncate_name(str(name)) for name in context.feature_names[top_features]]
    name_width = max(len(name) for name in ["feature", *names])
    excess = {
        source: compute_source_scores(context, source).excess[top_features]
        for source in context.sources
    }
    max_excess = max(values.max() for values in excess.values())
    texts = {source: format_excess(context, source, top_features) for source in excess}
    text_width = max(6, *(len(text) for column in texts.values() for text in column))

    def format_bar(source: Source, row: int) -> str:
        value = excess[source][row]
        bar = "█" * round(_BAR_WIDTH * value / max_excess) if value > 0 else ""
        return f"{texts[source][row]:>{text_width}} {bar:{_BAR_WIDTH}}"

    dependence = _replace_unprintable(format_dependence(context.dataset.inputs.dependence_spec))
    lines = [
        f"{format_headline(context.dataset)} · {dependence}",
        f"Importance (ξ above chance), {format_settings(context)}",
        "",
    ]
    lines.append(
        "feature".ljust(name_width)
        + "".join(f"  {s:>{text_width}} {'':{_BAR_WIDTH}}" for s in excess)
    )
    lines += [
        name.ljust(name_width) + "".join(f"  {format_bar(source, row)}" for source in excess)
        for row, name in enumerate(names)
    ]
    if len(order) > len(top_features):
        lines.append(f"… and {len(order) - len(top_features):,} more")
    if dropped_row_count := context.dataset.inputs.dropped_row_count:
        lines.append(f"Rows left out for a missing target: {dropped_row_count:,}.")
    lines += filter(None, [format_output_caveat(context)])
    return "\n".join(line.rstrip() for line in lines)


def _replace_unprintable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _truncate_name(name: str) -> str:
    name = _replace_unprintable(name)
    return name if len(name) <= _MAX_NAME_LENGTH else name[: _MAX_NAME_LENGTH - 1] + "…"
