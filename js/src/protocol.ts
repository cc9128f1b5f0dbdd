/** The messages exchanged with the kernel. `xi_widgets/widgets/messages.py` mirrors them. */
import type { ReadonlySignal } from "@preact/signals";

export type StateValue = string | number | null | number[];

/** The control values and selections. Features, classes and rows are indices, never names. */
export type State = Record<string, StateValue>;

/** A panel ID (`panelId`) and the state entries that its response depends on. */
export type PanelRequest = State & { panelId: string };

export type Columns = Record<string, unknown[]>;

/** A heat map's shape, and each pixel's feature index if the image has channels. */
export interface Pixels {
  height: number;
  width: number;
  features: number[] | null;
}

export interface Figure {
  chart: string;
  name: string;
  data: Record<string, Columns>;
  /** A click copies these fields of the mark's row into the state. A row's `selectionKeys` overrides it. */
  selectionKeys: string[];
  pixels?: Pixels;
}

export interface ListItem {
  tag: string;
  text: string;
  /** A second line. */
  detail?: string;
  isUrgent?: boolean;
  selection: State | null;
  /** The panel that a click reveals. */
  panelId?: string;
}

export interface TableCell {
  text: string;
  detail?: string;
  help?: string;
  tone?: "strong" | "muted" | "better" | "worse";
}

export interface Table {
  columns: string[];
  rows: TableCell[][];
}

/** A click merges `selection` into the state. */
export interface StateButton {
  text: string;
  selection: State;
}

export interface PanelResponse {
  title?: string;
  note?: string;
  figures?: Figure[];
  items?: ListItem[];
  table?: Table;
  button?: StateButton;
  /** The default selection to highlight where the state has none. */
  defaultSelection?: State;
  text?: string;
  error?: string;
}

export interface ControlOption {
  value: StateValue;
  text: string;
  help?: string;
}

export interface Control {
  key: string;
  name: string;
  kind: "slider" | "option_slider" | "buttons" | "select" | "search";
  help?: string;
  options: ControlOption[];
  /** The visible label, if it differs from the accessible `name`. */
  label?: string;
  /** If true, the control is behind the More button. */
  isAdvanced?: boolean;
}

export interface PanelDefinition {
  title: string;
  help: string;
  /** The state keys that the response depends on. */
  stateKeys: string[];
  /** The IDs of the panels that a tab shows after its own. */
  sections: string[];
  /** If true, the panel is never prefetched. */
  isCostly: boolean;
  controls: Control[];
}

/** The IDs of the tabs that answer one question. */
export interface TabGroup {
  title: string;
  help: string;
  tabs: string[];
}

export interface LegendEntry {
  text: string;
  help: string;
  swatch?: string;
}

export interface VariableChoice {
  role: string;
  options: string[];
  selected: string | null;
}

/** The heading of an exported page. `sections` holds the titles of tabs shown in full. */
export interface Report {
  title: string;
  notes: string;
  settings: string;
  sections: Record<string, string>;
}

export interface ResponseBatch {
  responses: [PanelRequest, PanelResponse][];
  specs: Record<string, object>;
}

/** The header's select for the dependence between rows. `selected` indexes `options`. */
export interface DependenceChoice {
  help: string;
  options: string[];
  selected: number;
}

/** The configuration that is constant for one dataset. With no `panels`, only the header shows. */
export interface Page extends ResponseBatch {
  headline: string;
  report: Report | null;
  dependence: DependenceChoice | null;
  choices: VariableChoice[];
  notes: string[];
  error: string | null;
  controls: Control[];
  /** The number of sentences in the summary, whose space is reserved before they arrive. */
  summaryLength: number;
  legend: LegendEntry[];
  panels: Record<string, PanelDefinition>;
  tabs: string[];
  tabGroups: TabGroup[];
  /** The default tab when there are no findings. */
  fallbackTab: string | null;
  /** The tab to open, in place of the default or the previous one. */
  initialTab: string | null;
  /** The text beside the header's Compare button, which runs the command "compare". */
  comparisonOffer: string | null;
  defaultState: State;
  colors: { light: Record<string, string>; dark: Record<string, string> };
  /** Incremented for each page, so that an otherwise equal page still fires a change event. */
  revision: number;
}

export interface Progress {
  description: string;
  completed: number;
  total: number;
}

export interface PollMessage {
  id: string;
  clientId: string;
  queue: string;
  requests: PanelRequest[];
  cachedSpecNames: string[];
}

export interface CommandMessage {
  id: string;
  command: string;
  parameters: State;
}

export type Reply = ResponseBatch | { progress: Progress | null };

/** "unresponsive": a request has timed out, as under a long notebook cell. It may still resolve. */
export type KernelStatus = "connected" | "unresponsive" | "disconnected";

export interface KernelClient {
  readonly status: ReadonlySignal<KernelStatus>;
  /** Start or poll the job of `queue`. Different `requests` cancel the previous job. */
  pollQueue(queue: string, requests: PanelRequest[], cachedSpecNames: string[]): Promise<Reply>;
  runCommand(command: string, parameters: State): Promise<unknown>;
  /** Write a user's `change` to the widget's traits. */
  syncState(change: State): void;
}
