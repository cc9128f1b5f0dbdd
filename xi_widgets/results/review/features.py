"""The summary's sentences on the features that matter most."""

from collections.abc import Sequence

from xi_widgets.core.binning.edges import DEFAULT_K
from xi_widgets.core.stats.permutation_tests import FALSE_DISCOVERY_RATE, compute_q_values
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.disclosure import Disclosure
from xi_widgets.results.findings import Finding
from xi_widgets.results.findings.formatting import (
    format_feature_name,
    format_target_name,
)
from xi_widgets.results.review.direction import describe_direction, format_target_class
from xi_widgets.results.review.findings import find_suspect_features
from xi_widgets.results.review.statement import Statement, Topic, join_phrases
from xi_widgets.results.scores import compute_source_scores, rank_features
from xi_widgets.results.significance import compute_source_p_values
from xi_widgets.results.source import Source
from xi_widgets.utils.arrays import Ints

_MAX_NAMED_FEATURES = 3


def find_significant_features(context: AnalysisContext) -> Ints:
    """Return the features whose bar the ranking does not fade, in its order."""
    source, order = context.sources[0], rank_features(context)
    q_values = compute_q_values(compute_source_p_values(context, source))
    excess = compute_source_scores(context, source).excess
    is_significant = (q_values < FALSE_DISCOVERY_RATE) & (excess > 0)
    return order.compress(is_significant[order])


def describe_features(
    context: AnalysisContext, findings: Sequence[Finding], disclosure: Disclosure
) -> list[Statement]:
    """Return a sentence on the leading significant features, and one on the first's direction.

    A suspected leak or ID is named as such, and the direction is that of the next feature.
    """
    order = find_significant_features(context)
    significant = disclosure.select_features(context.dataset, order).tolist()
    outcome, scope = _format_outcome(context), _format_scope(context)
    if not significant:
        subject = "feature on this page" if len(order) else "single feature"
        return [
            Statement(
                Topic.FEATURES, f"No {subject} tells more about {outcome} than chance would{scope}."
            ),
            Statement(
                Topic.INTERACTIONS,
                "Weak effects can need more rows, and features can still matter in combination.",
            ),
        ]
    suspects, first = find_suspect_features(findings), significant[0]
    trusted = [feature for feature in significant if feature not in suspects]
    names = [format_feature_name(context.dataset, f) for f in trusted[:_MAX_NAMED_FEATURES]]
    if first in suspects:
        name = format_feature_name(context.dataset, first)
        text = f"{name} tells most about {outcome}{scope}, but it may be {suspects[first]}"
        if names:
            text += f"; the first that raises no suspicion is {names[0]}"
    elif len(significant) == 1:
        text = f"Only {names[0]} tells more about {outcome} on its own than chance would{scope}"
    else:
        others = [
            format_feature_name(context.dataset, f)
            + f" (possibly {suspects.get(f)})" * (f in suspects)
            for f in significant[1:_MAX_NAMED_FEATURES]
        ]
        text = f"{names[0]} tells most about {outcome}{scope}, followed by {join_phrases(others)}"
    return [
        Statement(
            Topic.FEATURES, f"{text[0].upper()}{text[1:]}.", first, is_urgent=first in suspects
        ),
        describe_direction(context, (trusted or significant)[0], disclosure),
    ]


def _format_outcome(context: AnalysisContext) -> str:
    """Return what the ranking's first source scores, such as "'churn'"."""
    dataset, label = context.dataset, context.settings.label
    has_target = context.sources[0] is Source.DATA
    if label is not None:
        return f"{'' if has_target else 'predictions of '}{format_target_class(context, label)}"
    return format_target_name(dataset) if has_target else "the predictions"


def _format_scope(context: AnalysisContext) -> str:
    """Return a suffix that names the given features, and a K that is not the default."""
    settings, text = context.settings, ""
    if settings.given:
        names = [format_feature_name(context.dataset, feature) for feature in settings.given]
        text = f" given {join_phrases(names) if len(names) < 3 else f'{len(names)} features'}"
    return text if settings.k == DEFAULT_K else f"{text} at K = {settings.k:,}"
