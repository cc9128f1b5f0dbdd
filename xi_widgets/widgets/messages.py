"""The messages exchanged with the page. Each type mirrors its namesake in `js/src/protocol.ts`."""

from typing import Any, Literal, NotRequired, TypedDict

# The control values and selections. Features, classes and rows are indices, never names.
# The keys are open, because each panel may add its own.
type State = dict[str, Any]
# A `panelId` and the state entries that the panel's response depends on.
type PanelRequest = State
type VegaLiteSpec = dict[str, Any]
type ControlKind = Literal["slider", "option_slider", "buttons", "select", "search"]


class Pixels(TypedDict):
    """A heat map's shape, and each pixel's feature index if the image has channels."""

    height: int
    width: int
    features: list[int] | None


class Figure(TypedDict):
    """The datasets of one chart. A click copies a mark's `selectionKeys` fields into the state."""

    chart: str
    name: str
    data: dict[str, dict[str, list[Any]]]
    selectionKeys: list[str]
    pixels: NotRequired[Pixels]


class ListItem(TypedDict):
    """One list entry. A click merges `selection` into the state, and reveals `panelId`."""

    tag: str
    text: str
    detail: NotRequired[str]
    isUrgent: NotRequired[bool]
    selection: State | None
    panelId: NotRequired[str]


class TableCell(TypedDict):
    text: str
    detail: NotRequired[str]
    help: NotRequired[str]
    tone: NotRequired[Literal["strong", "muted", "better", "worse"]]


class Table(TypedDict):
    """A table of text. The first cell of each row is its header."""

    columns: list[str]
    rows: list[list[TableCell]]


class StateButton(TypedDict):
    """A button. A click merges `selection` into the state."""

    text: str
    selection: State


class PanelResponse(TypedDict, total=False):
    """A panel's content. `defaultSelection` is highlighted where the state has no selection."""

    title: str
    note: str
    figures: list[Figure]
    items: list[ListItem]
    table: Table
    button: StateButton
    defaultSelection: State
    text: str
    error: str


class ControlOption(TypedDict):
    value: object
    text: str
    help: str | None


class Control(TypedDict):
    """An input that sets `key` of the state. `label` is shown in place of `name`, if present."""

    key: str
    name: str
    kind: ControlKind
    help: str | None
    options: list[ControlOption]
    label: NotRequired[str]
    isAdvanced: NotRequired[bool]


class PanelDefinition(TypedDict):
    title: str
    help: str
    stateKeys: list[str]
    sections: list[str]
    isCostly: bool
    controls: list[Control]


class TabGroup(TypedDict):
    """The IDs of the tabs that answer one question."""

    title: str
    help: str
    tabs: list[str]


class LegendEntry(TypedDict):
    text: str
    help: str
    swatch: NotRequired[str]


class VariableChoice(TypedDict):
    """One select in the header. `selected` is None while it is undecided."""

    role: str
    options: list[str]
    selected: str | None


class DependenceChoice(TypedDict):
    """The header's select for the dependence between rows. `selected` indexes `options`."""

    help: str
    options: list[str]
    selected: int


class Report(TypedDict):
    """The heading of an exported page. `sections` holds the titles of tabs shown in full."""

    title: str
    notes: str
    settings: str
    sections: dict[str, str]


class ResponseBatch(TypedDict):
    responses: list[tuple[PanelRequest, PanelResponse]]
    specs: dict[str, VegaLiteSpec]


class Page(ResponseBatch):
    """The configuration that is constant for one dataset, and the initial responses."""

    headline: str
    report: Report | None
    dependence: DependenceChoice | None
    choices: list[VariableChoice]
    notes: list[str]
    error: str | None
    controls: list[Control]
    summaryLength: int
    legend: list[LegendEntry]
    panels: dict[str, PanelDefinition]
    tabs: list[str]
    tabGroups: list[TabGroup]
    fallbackTab: str | None
    initialTab: str | None
    comparisonOffer: str | None
    defaultState: State
    colors: dict[str, dict[str, str]]
    revision: int


class Progress(TypedDict):
    description: str
    completed: int
    total: int


class PollMessage(TypedDict):
    """Starts or polls the job of `queue`. Different `requests` cancel the previous job."""

    id: str
    clientId: str
    queue: str
    requests: list[PanelRequest]
    cachedSpecNames: list[str]


class CommandMessage(TypedDict):
    """Runs a command that replaces the page: "group", "compare", "assume" or "select"."""

    id: str
    command: str
    parameters: State
