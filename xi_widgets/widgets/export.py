"""Export the report as one offline page: the same runtime with every response precomputed."""

import json
import math
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import replace
from html import escape
from itertools import product
from os import PathLike

import numpy as np

from xi_widgets.charts import theme
from xi_widgets.core.binning.edges import PRESET_K_VALUES
from xi_widgets.results.context import AnalysisContext
from xi_widgets.results.export_policy import (
    MIN_ROW_COUNT,
    ExportPolicy,
    find_named_classes,
    find_near_constant_features,
)
from xi_widgets.results.findings import detect_findings
from xi_widgets.results.report.heading import Heading
from xi_widgets.results.review.statement import join_phrases
from xi_widgets.results.scores import rank_features
from xi_widgets.results.source import Source
from xi_widgets.results.summary import format_settings
from xi_widgets.utils.arrays import Bools
from xi_widgets.utils.files import write_atomically
from xi_widgets.utils.progress import track_progress
from xi_widgets.widgets.controls import get_k_values
from xi_widgets.widgets.messages import Page, PanelRequest, PanelResponse, Report
from xi_widgets.widgets.page import build_page, build_request, compute_responses
from xi_widgets.widgets.panel_context import (
    SETTING_KEYS,
    PanelContext,
    find_largest_classes,
    get_settings_state,
)
from xi_widgets.widgets.panels.panel import Panel
from xi_widgets.widgets.panels.ranking import LONG_LIMIT
from xi_widgets.widgets.panels.registry import get_applicable_panels, get_unexported_tab_titles
from xi_widgets.widgets.runtime import compress_text, read_bundle

MAX_FEATURE_COUNT = 30
MAX_PAGE_BYTES = 3_000_000
# Bounds on classes × features and on classes × pixels, with which most pages fit at the first try.
_MAX_PROFILE_COUNT = 300
_MAX_PIXEL_COUNT = 10_000
# The tabs that a report shows in full, in this order.
_SECTION_TITLES = frozendict(
    performance="How good is the model, and where does it fail?", findings="Findings"
)
_NO_HEADING = Heading()


_TEMPLATE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
html {{ color-scheme: light dark; background: light-dark({light}, {dark}) }}
main {{ max-width: 1040px; margin: 16px auto }}
@page {{ margin: 12mm }}
@media print {{
  html {{ background: none; color-scheme: light }}
  main {{ width: 880px; margin: 0 auto; zoom: 0.79 }}
}}
</style>
<main><noscript>This page needs JavaScript. It needs no network.</noscript></main>
<script type="application/octet-stream" id="runtime">{runtime}</script>
<script type="application/octet-stream" id="page">{page}</script>
<script type="module">{script}</script>
</html>
"""


def write_html(context: AnalysisContext, path: str | PathLike[str], heading: Heading) -> None:
    """Write the page to `path` atomically, so that a failure leaves an existing file intact."""
    write_atomically(path, lambda: render_page_html(context, heading=heading))


def render_page_html(
    context: AnalysisContext, feature: int | None = None, heading: Heading = _NO_HEADING
) -> str:
    """Return the HTML of the offline page, with `feature` selected.

    The classes that can be selected are halved until the page is under `MAX_PAGE_BYTES`.
    """
    max_class_count = len(context.classes)
    while True:
        page = build_exported_page(context, feature, heading, max_class_count)
        html = _serialize_page(page)
        max_class_count = (
            len({request.get("label") for request, _ in page["responses"]} - {None}) // 2
        )
        if len(html.encode()) < MAX_PAGE_BYTES or not max_class_count:
            return html


def _serialize_page(page: Page) -> str:
    """Return the HTML of `page`. Users' text is compressed JSON, so it cannot close a tag."""
    assert page["report"] is not None
    return _TEMPLATE.format(
        title=escape(page["report"]["title"]),
        light=theme.PAPER,
        dark=theme.DARK[theme.PAPER],
        runtime=b64encode(compress_text(read_bundle("runtime"))).decode(),
        page=b64encode(
            compress_text(json.dumps(page, separators=(",", ":"), allow_nan=False))
        ).decode(),
        script=read_bundle("standalone"),
    )


def build_exported_page(
    context: AnalysisContext,
    feature: int | None = None,
    heading: Heading = _NO_HEADING,
    max_class_count: int = _MAX_PROFILE_COUNT,
) -> Page:
    """Return the page at the settings of `context`, with `feature` selected and all responses."""
    if context.settings.label not in find_named_classes(context):
        context = context.replace_settings(label=None)
    features = _select_features(context, feature)
    exported_context = context
    if len(features) < len(context.feature_names) and not context.dataset.image_shape:
        exported_context = context.select_features(np.array(features))
        features = list(range(len(exported_context.dataset.feature_names)))
    policy = ExportPolicy.from_context(exported_context, features, PRESET_K_VALUES)
    labels = tuple(
        filter(policy.allows_class, _select_labels(context, len(features), max_class_count))
    )
    panel_context = PanelContext(
        exported_context, full_context=context, labels=labels, disclosure=policy
    )
    panels = get_applicable_panels(panel_context)
    state = get_settings_state(exported_context) | {"feature": features[0]}
    sections = {tab: title for tab, title in _SECTION_TITLES.items() if tab in panels}
    panels |= {tab: replace(panels[tab], is_tab=False) for tab in sections}
    page = build_page(panel_context, panels, state)
    page["initialTab"] = page["fallbackTab"]
    page["report"] = _build_report(context, heading, sections)
    requests = _generate_requests(panel_context, panels, page, features)
    page["notes"] += [
        _describe_policy(context, policy),
        _describe_omissions(panel_context, len(features)),
    ]
    batch = compute_responses(
        panel_context, panels, track_progress(requests, len(requests), "Exporting")
    )
    page["responses"], page["specs"] = batch["responses"], batch["specs"]
    return page


def _build_report(context: AnalysisContext, heading: Heading, sections: dict[str, str]) -> Report:
    """Return the page's heading. Without a title, it is named after its subject."""
    title = "Model review" if Source.MODEL in context.sources else "Feature review"
    if (target_name := context.dataset.inputs.target_name) is not None:
        title += f": {target_name}"
    return {
        "title": heading.title or title,
        "notes": heading.notes or "",
        "settings": f"The summary is at {format_settings(context)}.",
        "sections": sections,
    }


def _select_features(context: AnalysisContext, selected: int | None) -> list[int]:
    """Return the selected and top-ranked features, each class's best, and those with findings."""
    is_withheld = _find_withheld_features(context)
    order = [feature for feature in rank_features(context).tolist() if not is_withheld[feature]]
    candidates = [order[0] if selected is None else selected, *order[:MAX_FEATURE_COUNT]]
    if len(order) > MAX_FEATURE_COUNT:
        candidates += [f.feature for f in detect_findings(context) if f.feature is not None][:5]
        for label in find_largest_classes(context, 10) if context.classes else []:
            candidates.append(int(rank_features(context.replace_settings(label=label))[0]))
    return [feature for feature in dict.fromkeys(candidates) if not is_withheld[feature]][
        :LONG_LIMIT
    ]


def _find_withheld_features(context: AnalysisContext) -> Bools:
    """Mask the near-constant features, unless they are pixels or no feature would remain."""
    is_near_constant = find_near_constant_features(context.dataset)
    if (text_name := context.dataset.inputs.table.text_name) is not None:
        # These features are named by the rows' words, so a rare one is withheld in any case.
        if is_near_constant.all():
            raise ValueError(
                f"No word of {text_name!r} is in {MIN_ROW_COUNT} rows and absent from as many, "
                "so the page would reveal single rows. Export an explanation of more rows."
            )
    elif context.dataset.image_shape or is_near_constant.all():
        return np.zeros_like(is_near_constant)
    return is_near_constant


def _select_labels(
    context: AnalysisContext, feature_count: int, max_class_count: int
) -> tuple[int, ...]:
    """Return the indices of as many of the largest classes as the size limits allow."""
    if not context.classes:
        return ()
    max_class_count = min(max_class_count, _MAX_PROFILE_COUNT // feature_count)
    if shape := context.dataset.image_shape:
        max_class_count = min(max_class_count, max(2, _MAX_PIXEL_COUNT // (shape[0] * shape[1])))
    return tuple(find_largest_classes(context, max_class_count))


def _generate_requests(
    panel_context: PanelContext, panels: Mapping[str, Panel], page: Page, features: list[int]
) -> list[PanelRequest]:
    """Return every request that the page can make, grouped by K to reuse each K's tables."""
    shared_values: dict[str, list[object]] = {
        "k": [*get_k_values(panel_context)],
        "label": [None, *(panel_context.labels or ())],
        "separation": [*panel_context.separations],
        "feature": [*features],
    }
    values_by_key = shared_values | {
        control["key"]: [option["value"] for option in control["options"]]
        for definition in page["panels"].values()
        for control in definition["controls"]
    }
    requests = []
    for panel_id, definition in page["panels"].items():
        fixed_keys = panels[panel_id].export_fixed_keys
        keys = [
            key for key in definition["stateKeys"] if key in values_by_key and key not in fixed_keys
        ]
        requests += [
            build_request(page, panel_id, dict(zip(keys, values, strict=True)))
            for values in product(*(values_by_key[key] for key in keys))
        ]
    return sorted(requests, key=lambda request: request.get("k", math.inf))


def _describe_policy(context: AnalysisContext, policy: ExportPolicy) -> str:
    """Return the note on how `policy` coarsens the page."""
    note = (
        f"Cells on this page hold {policy.min_cell_row_count} rows or more. A value is printed "
        f"only if {MIN_ROW_COUNT} rows share it, and other bounds are rounded."
    )
    if pooled_count := len(context.classes) - len(policy.named_classes):
        classes = "class is" if pooled_count == 1 else f"{pooled_count:,} classes are"
        note += f" The smallest {classes} pooled."
    return f"{note} The scores are exact."


def _describe_omissions(panel_context: PanelContext, feature_count: int) -> str:
    """Return the note on the tabs, features and classes that the page omits."""
    assert panel_context.full_context is not None
    dataset = panel_context.full_context.dataset
    omissions = [f"the {join_phrases(get_unexported_tab_titles(panel_context))} tabs"]
    if withheld_count := int(_find_withheld_features(panel_context.full_context).sum()):
        features = (
            "1 feature that varies"
            if withheld_count == 1
            else f"{withheld_count:,} features that vary"
        )
        omissions.append(f"{features} in fewer than {MIN_ROW_COUNT} rows")
    if feature_count + withheld_count < len(dataset.feature_names):
        prefix = "the profiles of " if dataset.image_shape else ""
        omissions.append(
            f"{prefix}all but {feature_count} leading features of {len(dataset.feature_names):,}"
        )
    if panel_context.labels and len(panel_context.labels) < len(dataset.inputs.classes):
        classes = (
            "largest class"
            if len(panel_context.labels) == 1
            else f"{len(panel_context.labels)} largest classes"
        )
        omissions.append(f"all but the {classes}")
    return (
        f"It leaves out {'; '.join(omissions)}. Intervals, significance tests and some tabs may "
        "be absent at other settings than those that it opens with."
    )


def _compute_response(panel_context: PanelContext, request: PanelRequest) -> PanelResponse:
    """Return the exported page's HTML at the request's settings, as the response's `text`."""
    return {"text": render_page_html(panel_context.get_context(request), request["feature"])}


# Not in the registry, which this module imports; the explorer adds it.
EXPORT_PANEL = Panel(
    id="export",
    title="Export",
    help="Download a report: one page that works offline and holds no row.",
    compute_response=_compute_response,
    state_keys=(*SETTING_KEYS, "feature"),
    is_tab=False,
)
