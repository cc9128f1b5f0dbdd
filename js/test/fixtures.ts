import type { TestContext } from "node:test";
import { setImmediate } from "node:timers/promises";
import { signal } from "@preact/signals";
import type {
  KernelClient,
  KernelStatus,
  Page,
  PanelRequest,
  PanelResponse,
  Reply,
  State,
} from "../src/protocol.ts";
import { startScheduler } from "../src/session/scheduler.ts";
import { Session } from "../src/session/session.ts";

export interface Poll {
  queue: string;
  requests: PanelRequest[];
  cachedSpecNames: string[];
  resolve(reply: Reply): void;
}

const definePanel = (stateKeys: string[], isCostly = false) => ({
  title: "",
  help: "",
  stateKeys,
  sections: [],
  isCostly,
  controls: [],
});

export function createPage(overrides: Partial<Page> = {}): Page {
  const kOptions = [2, 5, 10, 12, 50].map((value) => ({ value, text: String(value) }));
  return {
    headline: "",
    report: null,
    dependence: null,
    choices: [],
    notes: [],
    error: null,
    controls: [{ key: "k", name: "K", kind: "slider", options: kOptions }],
    summaryLength: 0,
    legend: [],
    panels: {
      ranking: definePanel(["k"]),
      profile: definePanel(["k", "feature"]),
      findings: definePanel(["k"]),
      intervals: definePanel(["k"]),
      agreement: definePanel(["k"]),
      pairs: definePanel(["k"], true),
      export: definePanel(["k"]),
    },
    tabs: ["findings", "agreement", "pairs"],
    tabGroups: [],
    fallbackTab: "agreement",
    initialTab: null,
    comparisonOffer: null,
    defaultState: { k: 10, feature: 0 },
    colors: { light: {}, dark: {} },
    responses: [],
    specs: {},
    revision: 0,
    ...overrides,
  };
}

/** A kernel client whose polls stay in flight until the test resolves them. */
export class MockKernel implements KernelClient {
  readonly status = signal<KernelStatus>("connected");
  readonly history: Poll[] = [];
  readonly inFlight = new Set<Poll>();
  readonly syncedChanges: State[] = [];

  pollQueue(queue: string, requests: PanelRequest[], cachedSpecNames: string[]) {
    const { promise, resolve } = Promise.withResolvers<Reply>();
    const poll = { queue, requests, cachedSpecNames, resolve };
    this.history.push(poll);
    this.inFlight.add(poll);
    return promise;
  }

  async runCommand() {}

  syncState(change: State) {
    this.syncedChanges.push(change);
  }

  getPolls(queue: string) {
    return this.history.filter((poll) => poll.queue === queue);
  }

  /** Resolve the in-flight poll of `queue` with `reply`; by default, a response to each request. */
  async sendReply(queue: string, reply?: Reply) {
    const poll = this.inFlight.values().find((candidate) => candidate.queue === queue);
    if (!poll) throw new Error(`Queue "${queue}" has no poll in flight.`);
    this.inFlight.delete(poll);
    poll.resolve(
      reply ?? {
        responses: poll.requests.map((request) => [request, createResponse(request)]),
        specs: {},
      },
    );
    await setImmediate();
  }

  /** Reply to polls until none is in flight. */
  async drainQueues() {
    for (const { queue } of this.inFlight) await this.sendReply(queue);
  }
}

function createResponse({ panelId, k }: PanelRequest): PanelResponse {
  const ranking = {
    chart: "ranking",
    name: "",
    selectionKeys: [],
    data: { data: { feature: [0, 0, 1, 1] } },
  };
  return { title: `${panelId} at k=${k}`, figures: panelId === "ranking" ? [ranking] : [] };
}

/** Start a scheduler with mock timers; it is stopped when the test ends. */
export function setUpScheduler(context: TestContext, page = createPage()) {
  context.mock.timers.enable({ apis: ["setTimeout", "Date"] });
  context.mock.method(performance, "now", () => Date.now());
  const kernel = new MockKernel();
  const session = new Session(page, {}, kernel);
  const stopScheduler = startScheduler(session, kernel);
  context.after(stopScheduler);
  async function advanceTime(durationMs: number) {
    context.mock.timers.tick(durationMs);
    await setImmediate();
  }
  return { kernel, session, stopScheduler, advanceTime };
}
