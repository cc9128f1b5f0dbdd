import { batch, computed, signal } from "@preact/signals";
import { isJsonEqual } from "../equality.ts";
import type {
  KernelClient,
  Page,
  PanelRequest,
  PanelResponse,
  Progress,
  ResponseBatch,
  State,
} from "../protocol.ts";
import { ResponseCache } from "./cache.ts";

export const MAX_CACHED_RESPONSES = 2000;

const NOT_EXPORTED_RESPONSE: PanelResponse = {
  note: "This page leaves that out. The notebook has it.",
};

/** The UI state of one explorer view, and the responses that it has received. */
export class Session {
  readonly page: Page;
  /** Null in an exported page. */
  readonly kernel: KernelClient | null;
  readonly cache: ResponseCache;
  readonly state;
  /** Vega-Lite specifications by chart name. */
  readonly specs: ResponseBatch["specs"] = {};
  readonly progressByQueue = signal<Record<string, Progress | null>>({});
  /** The request of Copy as code or Export, for the state at the time of the click. */
  readonly actionRequest = signal<PanelRequest | null>(null);
  readonly selectedTab = signal<string | null>(null);
  /** The panel to scroll to and focus; reset once it has a response. */
  readonly revealedPanel = signal<string | null>(null);
  /** The number of chart draws that are deferred until after the next paint. */
  readonly deferredDrawCount = signal(0);
  readonly isRunningCommand = signal(false);
  /** Set once: to "findings", or to `page.fallbackTab` if the first findings response is empty. */
  readonly #defaultTab = signal<string | null>(null);
  readonly activeTab = computed(
    () => this.selectedTab.value ?? this.#defaultTab.value ?? "findings",
  );

  constructor(page: Page, initialState: State, kernel: KernelClient | null) {
    this.page = page;
    this.kernel = kernel;
    // An exported page cannot request an evicted response again.
    this.cache = new ResponseCache(kernel ? MAX_CACHED_RESPONSES : Infinity);
    this.state = signal({ ...page.defaultState, ...initialState });
    this.selectedTab.value = page.initialTab;
    this.storeResponses(page);
  }

  get isDisconnected() {
    return this.kernel?.status.value === "disconnected";
  }

  /** Build the request for `panelId` from the keys of `state` that the panel depends on. */
  buildRequest(panelId: string, state = this.state.value): PanelRequest {
    const stateKeys = this.page.panels[panelId]?.stateKeys ?? [];
    return {
      ...Object.fromEntries(stateKeys.map((key) => [key, state[key] ?? null])),
      panelId,
    };
  }

  /** Return the response of `panelId` for the current state, or undefined while it is pending. */
  getResponse(panelId: string) {
    return (
      this.cache.get(this.buildRequest(panelId)) ??
      (this.kernel ? undefined : NOT_EXPORTED_RESPONSE)
    );
  }

  storeResponses({ responses: entries, specs }: ResponseBatch) {
    Object.assign(this.specs, specs);
    this.cache.setAll(entries);
    const findings = this.page.fallbackTab && this.getResponse("findings");
    if (findings) {
      this.#defaultTab.value ??= findings.items?.length === 0 ? this.page.fallbackTab : "findings";
    }
  }

  /** Open the tab that holds `panelId`, if one does, and scroll to the panel. */
  revealPanel(panelId: string) {
    const { tabs, panels } = this.page;
    const tab = tabs.find((id) => id === panelId || panels[id]?.sections.includes(panelId));
    batch(() => {
      if (tab) this.selectedTab.value = tab;
      this.revealedPanel.value = panelId;
    });
  }

  /** Cache an error for the current request of `panelId`, so that the scheduler cancels its job. */
  stopRequest(panelId: string) {
    this.storeResponses({
      responses: [[this.buildRequest(panelId), { error: "Stopped." }]],
      specs: {},
    });
  }

  retryRequest(panelId: string) {
    this.cache.delete(this.buildRequest(panelId));
  }

  /** Request Copy as code or Export for the current state, bypassing the cache. */
  startAction(panelId: string) {
    const request = this.buildRequest(panelId, { ...this.state.value, tab: this.activeTab.value });
    batch(() => {
      this.cache.delete(request);
      this.actionRequest.value = request;
    });
  }

  clearAction() {
    this.actionRequest.value = null;
  }

  /** Merge `change` into the state without sending it to the kernel. */
  mergeState(change: State) {
    const nextState = { ...this.state.value, ...change };
    if (typeof change.row === "number" && change.row !== this.state.value.row) {
      this.selectedTab.value = "rows";
    }
    // The profile shows either a feature or a slice.
    const isNewFeature = nextState.feature !== this.state.value.feature;
    if (nextState.slice && isNewFeature && !change.slice) nextState.slice = null;
    if (!isJsonEqual(nextState, this.state.value)) this.state.value = nextState;
  }

  /** Merge a user's `change` into the state and send it to the kernel. */
  updateState(change: State) {
    batch(() => {
      const replacesSlice = this.state.value.slice && "feature" in change;
      this.mergeState(replacesSlice ? { slice: null, ...change } : change);
      this.kernel?.syncState(change);
    });
  }

  /** Run a kernel command that replaces the page, such as selecting another model. */
  async runCommand(command: string, parameters: State = {}) {
    this.isRunningCommand.value = true;
    await this.kernel?.runCommand(command, parameters);
    this.isRunningCommand.value = false;
  }
}
