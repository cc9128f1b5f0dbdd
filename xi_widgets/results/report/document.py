"""The layout of a static report: HTML with no script. Every user's text is escaped here."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

from xi_widgets.charts import theme
from xi_widgets.charts.parts import truncate_names
from xi_widgets.results.report.heading import Heading
from xi_widgets.results.review.statement import Statement, Topic

_MAX_NAME_LENGTH = 60
_COLORS = frozendict(
    paper=theme.PAPER,
    ink=theme.INK,
    muted=theme.MUTED,
    grid=theme.GRID,
    warning=theme.WARNING,
    data=theme.DATA,
    model=theme.MODEL,
    current=theme.POSITIVE,
    reference=theme.OTHER_CLASSES,
)
_STYLE = """
html { color-scheme: light dark; background: var(--paper); color: var(--ink) }
body { font-size: 14px; line-height: 1.45; max-width: 1008px; margin: 32px auto; padding: 0 16px }
h1 { font-size: 26px; line-height: 1.2; margin: 0 0 6px } h3 { font-size: 14px; margin: 0 0 4px }
h2 { font-size: 18px; margin: 32px 0 6px; padding-top: 16px; border-top: 1px solid var(--grid) }
h1, h3, p, th, li { overflow-wrap: anywhere } h2, h3, h2 + p { break-after: avoid }
p { margin: 0 0 12px } a { color: inherit; text-decoration: none }
.notes { font-size: 15px; margin-top: 16px; max-width: 80ch; white-space: pre-wrap }
.caption, thead, small { color: var(--muted); font-size: 12px; font-weight: normal }
ul { list-style: none; margin: 0; padding: 0 } li { padding: 4px 0 }
li > * { display: grid; grid-template-columns: 104px minmax(0, 1fr); gap: 0 8px }
.summary { margin-top: 20px; padding: 10px 16px; border: 1px solid var(--grid); border-radius: 8px }
li a span::after { content: "\\a0→" / ""; color: var(--data) } .urgent { color: var(--warning) }
table { width: 100%; border-collapse: collapse; table-layout: fixed; font-size: 12px }
th { text-align: left; font-weight: normal } th, td { padding: 2px 8px 2px 0 }
thead { border-bottom: 1px solid var(--grid) } td { white-space: nowrap }
.chart { font-size: 13px } .chart thead th:first-child { width: 28% }
.numbers { overflow-x: auto; margin: 16px 0 6px } .numbers small { display: block }
.numbers table { table-layout: auto; font-size: 13px } .numbers th { overflow-wrap: break-word }
.numbers tr { border-bottom: 1px solid var(--grid) }
i { display: inline-block; height: 10px; margin-right: 5px; background: var(--reference) }
i { print-color-adjust: exact } .current { background: var(--current) }
.data { background: var(--data) } .model { background: var(--model) }
.grid { display: grid; grid-template-columns: repeat(auto-fill, minmax(300px, 1fr)); gap: 24px }
section, tr, li { break-inside: avoid }
@media (width < 600px) { li > * { grid-template-columns: minmax(0, 1fr) } }
@page { margin: 14mm }
@media print {
  html { color-scheme: light } body { margin: 0; padding: 0; zoom: 0.85 }
  li a span::after { content: none }
}
"""


def render_document(
    heading: Heading,
    default_title: str,
    subtitle: str,
    statements: Sequence[Statement],
    anchors: Mapping[Topic, str],
    body: Iterable[str],
) -> str:
    """Return a page of the heading, the summary and the HTML of `body`.

    A statement links to the element whose ID `anchors` gives for its topic.
    """
    colors = "".join(
        f"--{name}: light-dark({color}, {theme.DARK.get(color, color)});"
        for name, color in _COLORS.items()
    )
    title = escape(heading.title or default_title)
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{title}</title>",
            f"<style>html {{{colors} font-family: {theme.FONT}}}{_STYLE}</style>",
            f"<main><h1>{title}</h1>{render_caption(subtitle)}",
            f'<p class="notes">{escape(heading.notes)}</p>' if heading.notes else "",
            '<ul class="summary" aria-label="Summary">',
            *(render_item(s.topic, s.text, s.is_urgent, anchors.get(s.topic)) for s in statements),
            "</ul>",
            *body,
            "</main></html>",
        ]
    )


def render_item(label: str, text: str, is_urgent: bool = False, anchor: str | None = None) -> str:
    """Return an `<li>` of a label and a sentence, which links to `anchor` if there is one."""
    content = f"<b{' class="urgent"' * is_urgent}>{escape(label)}</b> <span>{escape(text)}</span>"
    return f'<li><a href="#{anchor}">{content}</a>' if anchor else f"<li><div>{content}</div>"


def render_heading(anchor: str, title: str, caption: str) -> str:
    """Return a section's `<h2>` with the ID `anchor`, and its caption."""
    return f'<h2 id="{anchor}">{escape(title)}</h2>{render_caption(caption)}'


def render_caption(text: str) -> str:
    return f'<p class="caption">{escape(text)}</p>'


def render_bar(value: float, max_value: float, css_class: str, text: str | None = None) -> str:
    """Return a `<td>` with a bar of length `value / max_value`, and `text` or a percentage."""
    value = max(value, 0)
    width = f"calc((100% - {45 if text is None else 60}px)*{value / (max_value or 1):.2f})"
    return f'<td><i class="{css_class}" style="width:{width}"></i>{text or f"{value:.0%}"}'


def render_name(name: object) -> str:
    """Return `name` truncated and HTML-escaped."""
    return escape(truncate_names([name], _MAX_NAME_LENGTH)[0])
