/** Derives the requests to send from the session's state and cache. */
import type { PanelRequest } from "../protocol.ts";
import type { Session } from "./session.ts";

const MAIN_PANELS = ["ranking", "profile"];

/** Return the panel of a tab, by default the active one, followed by its sections. */
export function getTabPanelIds({ activeTab, page }: Session, tabId = activeTab.value) {
  const sections = page.panels[tabId]?.sections ?? [];
  return [tabId, ...sections.filter((panelId) => panelId in page.panels)];
}

/** Return the queue of a panel of the active tab. Costly sections must not delay the others. */
export function getPanelQueue({ activeTab, page }: Session, panelId: string) {
  if (panelId === "findings") return "checks";
  return panelId !== activeTab.value && page.panels[panelId]?.isCostly ? "sections" : "tab";
}

const getQueuedTabPanelIds = (session: Session, queue: string) =>
  getTabPanelIds(session).filter((panelId) => getPanelQueue(session, panelId) === queue);

/** For each queue, the panels that it requests for the current state. */
const PANELS_BY_QUEUE = {
  main: () => MAIN_PANELS,
  // The intervals response includes the finding markers, so findings come first.
  checks: (session: Session) => [session.getResponse("findings") ? "intervals" : "findings"],
  // The summary reads the findings, which two queues would each compute.
  summary: (session: Session) => (session.getResponse("findings") ? ["summary"] : []),
  header: () => ["groups"],
  tab: (session: Session) => getQueuedTabPanelIds(session, "tab"),
  sections: (session: Session) => getQueuedTabPanelIds(session, "sections"),
};

export type PanelQueue = keyof typeof PANELS_BY_QUEUE;

/** Return the requests of `panelIds` at `state` that have no cached response. */
export function getUncachedRequests(
  session: Session,
  panelIds: string[],
  state = session.state.value,
) {
  if (!session.kernel) return [];
  return [...new Set(panelIds)]
    .filter((panelId) => panelId in session.page.panels)
    .map((panelId) => session.buildRequest(panelId, state))
    .filter((request) => !session.cache.get(request));
}

/** Return the uncached requests of `queue` for the current state. */
export const getPendingRequests = (session: Session, queue: PanelQueue) =>
  getUncachedRequests(session, PANELS_BY_QUEUE[queue](session));

export const hasPendingRequests = (session: Session, queue: PanelQueue) =>
  getPendingRequests(session, queue).length > 0;

/**
 * Return the next batch to prefetch. In order: the main panels at each preset K, nearest first;
 * the main panels for each ranked feature; the active tab, findings, intervals and summary at
 * each K.
 */
export function getPrefetchRequests(session: Session): PanelRequest[] {
  // A panel that was stopped or has failed must not restart for other states.
  const hasError = (panelId: string) => !!session.getResponse(panelId)?.error;
  if (MAIN_PANELS.some(hasError)) return [];

  const state = session.state.value;
  const slider = session.page.controls.find(({ kind }) => kind === "slider");
  const getLogDistance = (k: unknown) => Math.abs(Math.log(Number(k) / Number(state.k)));
  const kStates = (slider?.options ?? [])
    .map(({ value }) => ({ ...state, k: value }))
    .sort((first, second) => getLogDistance(first.k) - getLogDistance(second.k));
  const rankedFeatures = session.getResponse("ranking")?.figures?.[0]?.data.data?.feature ?? [];
  const featureStates = [...new Set(rankedFeatures as number[])].map((feature) => ({
    ...state,
    feature,
  }));
  const detailPanels = [
    ...getTabPanelIds(session).filter((panelId) => !session.page.panels[panelId]?.isCostly),
    "findings",
    "intervals",
    "summary",
  ];

  const phases = [
    { panelIds: MAIN_PANELS, states: [...kStates, ...featureStates] },
    { panelIds: detailPanels.filter((panelId) => !hasError(panelId)), states: kStates },
  ];
  for (const { panelIds, states } of phases) {
    for (const candidateState of states) {
      const requests = getUncachedRequests(session, panelIds, candidateState);
      if (requests.length) return requests;
    }
  }
  return [];
}
