/**
 * Polls the kernel for uncached responses. Each queue has at most one poll in flight and derives
 * the next one from the current state, so dragging the slider skips intermediate values of K.
 */
import { batch, effect, signal } from "@preact/signals";
import type { KernelClient, PanelRequest } from "../protocol.ts";
import {
  getPendingRequests,
  getPrefetchRequests,
  hasPendingRequests,
  type PanelQueue,
} from "./requests.ts";
import type { Session } from "./session.ts";

/** Prefetching starts once the state has not changed for this long. */
export const PREFETCH_DELAY_MS = 300;
export const MAX_POLL_INTERVAL_MS = 400;

const sleep = (durationMs: number) => new Promise((resolve) => setTimeout(resolve, durationMs));

/** Poll `queue` whenever `getRequests` returns any. Returns a function that stops the queue. */
function startQueue(
  session: Session,
  kernel: KernelClient,
  queue: string,
  getRequests: () => PanelRequest[],
) {
  const isInFlight = signal(false);
  /** The time of the first progress reply; null while the kernel has no job for this queue. */
  let jobStartTime: number | null = null;

  async function pollKernel(requests: PanelRequest[]) {
    isInFlight.value = true;
    const reply = await kernel.pollQueue(queue, requests, Object.keys(session.specs));
    const progress = "progress" in reply ? reply.progress : null;
    if (progress || session.progressByQueue.peek()[queue]) {
      session.progressByQueue.value = { ...session.progressByQueue.peek(), [queue]: progress };
    }
    if ("progress" in reply) {
      jobStartTime ??= performance.now();
      // Back off in proportion to the job's age, which adds at most 25% to its latency.
      await sleep(Math.min(MAX_POLL_INTERVAL_MS, (performance.now() - jobStartTime) / 4));
    }
    batch(() => {
      if ("responses" in reply) {
        jobStartTime = null;
        session.storeResponses(reply);
      }
      isInFlight.value = false;
    });
  }

  const disposeEffect = effect(() => {
    if (isInFlight.value) return;
    const requests = getRequests();
    // An empty poll cancels the queue's running job.
    if (requests.length || jobStartTime !== null) pollKernel(requests);
  });
  return () => {
    disposeEffect();
    if (isInFlight.peek() || jobStartTime !== null) kernel.pollQueue(queue, [], []);
  };
}

/** Keep `session` supplied with responses. Returns a function that stops all queues. */
export function startScheduler(session: Session, kernel: KernelClient) {
  const isUserIdle = signal(false);
  const disposeIdleTimer = effect(() => {
    session.state.value;
    isUserIdle.value = false;
    const timer = setTimeout(() => {
      isUserIdle.value = true;
    }, PREFETCH_DELAY_MS);
    return () => clearTimeout(timer);
  });

  const getRequestsAfterMain = (queue: PanelQueue) =>
    hasPendingRequests(session, "main") ? [] : getPendingRequests(session, queue);
  const canPrefetch = () =>
    isUserIdle.value &&
    !(["main", "checks", "summary", "tab", "sections"] as const).some((queue) =>
      hasPendingRequests(session, queue),
    );

  const requestGetters: Record<string, () => PanelRequest[]> = {
    main: () => getPendingRequests(session, "main"),
    checks: () => getRequestsAfterMain("checks"),
    summary: () => getRequestsAfterMain("summary"),
    tab: () => getRequestsAfterMain("tab"),
    sections: () => (hasPendingRequests(session, "tab") ? [] : getRequestsAfterMain("sections")),
    header: () => getRequestsAfterMain("header"),
    action() {
      const request = session.actionRequest.value;
      return request && !session.cache.get(request) ? [request] : [];
    },
    // The kernel cancels the jobs of this queue while a notebook cell runs.
    prefetch: () => (canPrefetch() ? getPrefetchRequests(session) : []),
  };
  const queueDisposers = Object.entries(requestGetters).map(([queue, getRequests]) =>
    startQueue(session, kernel, queue, getRequests),
  );
  return () => {
    disposeIdleTimer();
    for (const disposeQueue of queueDisposers) disposeQueue();
  };
}
