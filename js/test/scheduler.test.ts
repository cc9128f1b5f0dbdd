import assert from "node:assert/strict";
import { test } from "node:test";
import { MAX_POLL_INTERVAL_MS, PREFETCH_DELAY_MS } from "../src/session/scheduler.ts";
import { createPage, type MockKernel, setUpScheduler } from "./fixtures.ts";

const PROGRESS_REPLY = { progress: { description: "Scoring", completed: 1, total: 2 } };

/** Summarise each poll of `queue` as "panel@k panel@k". */
const formatPolls = (kernel: MockKernel, queue: string) =>
  kernel
    .getPolls(queue)
    .map(({ requests }) => requests.map(({ panelId, k }) => `${panelId}@${k}`).join(" "));

test("the main panels come first, then findings, then intervals", async (context) => {
  const { kernel } = setUpScheduler(context);
  assert.deepEqual(
    kernel.history.map(({ queue }) => queue),
    ["main"],
  );
  await kernel.drainQueues();
  assert.deepEqual(formatPolls(kernel, "checks"), ["findings@10", "intervals@10"]);
});

test("values of K that are superseded while a poll is in flight are skipped", async (context) => {
  const { kernel, session } = setUpScheduler(context);
  for (const k of [2, 5, 50]) session.updateState({ k });
  assert.equal(kernel.history.length, 1);
  await kernel.sendReply("main");
  assert.equal(session.getResponse("ranking"), undefined);
  await kernel.sendReply("main");
  assert.equal(session.getResponse("ranking")?.title, "ranking at k=50");
  assert.deepEqual(formatPolls(kernel, "main"), ["ranking@10 profile@10", "ranking@50 profile@50"]);
});

test("cached responses and specifications are not requested again", async (context) => {
  const { kernel, session } = setUpScheduler(context, createPage({ specs: { ranking: {} } }));
  await kernel.drainQueues();
  session.updateState({ feature: 1 });
  await kernel.drainQueues();
  session.updateState({ feature: 0 });
  assert.deepEqual(formatPolls(kernel, "main"), ["ranking@10 profile@10", "profile@10"]);
  assert.deepEqual(kernel.getPolls("main")[1]?.cachedSpecNames, ["ranking"]);
});

test("a slow tab does not block the main panels", async (context) => {
  const { kernel, session } = setUpScheduler(context);
  session.selectedTab.value = "pairs";
  await kernel.sendReply("main");
  session.updateState({ k: 5 });
  await kernel.sendReply("main");
  assert.equal(session.getResponse("ranking")?.title, "ranking at k=5");
  assert.deepEqual(formatPolls(kernel, "tab"), ["pairs@10"]);
});

test("the poll interval grows with the job's age up to MAX_POLL_INTERVAL_MS", async (context) => {
  const { kernel, session, advanceTime } = setUpScheduler(context);
  await kernel.sendReply("main", PROGRESS_REPLY);
  assert.deepEqual(session.progressByQueue.value.main, PROGRESS_REPLY.progress);
  for (const [elapsedMs, expectedIntervalMs] of [
    [400, 100],
    [60_000, MAX_POLL_INTERVAL_MS],
  ] as const) {
    await advanceTime(elapsedMs);
    await kernel.sendReply("main", PROGRESS_REPLY);
    await advanceTime(expectedIntervalMs - 1);
    assert.equal(kernel.inFlight.size, 0);
    await advanceTime(1);
    assert.equal(kernel.inFlight.size, 1);
  }
  await kernel.sendReply("main");
  assert.equal(session.progressByQueue.value.main, null);
});

test("stopRequest cancels the job and retryRequest restarts it", async (context) => {
  const { kernel, session, advanceTime } = setUpScheduler(context);
  session.selectedTab.value = "pairs";
  await kernel.sendReply("main");
  await kernel.sendReply("tab", PROGRESS_REPLY);
  session.stopRequest("pairs");
  await advanceTime(1);
  await kernel.drainQueues();
  assert.equal(session.getResponse("pairs")?.error, "Stopped.");
  session.retryRequest("pairs");
  assert.deepEqual(formatPolls(kernel, "tab"), ["pairs@10", "", "pairs@10"]);
});

test("an action keeps its initial state and does not restart once cleared", async (context) => {
  const { kernel, session, advanceTime } = setUpScheduler(context);
  session.startAction("export");
  session.updateState({ k: 5 });
  await kernel.sendReply("action", PROGRESS_REPLY);
  await advanceTime(1);
  session.clearAction();
  await kernel.sendReply("action", PROGRESS_REPLY);
  await advanceTime(1);
  session.updateState({ k: 2 });
  await kernel.drainQueues();
  assert.deepEqual(formatPolls(kernel, "action"), ["export@10", "export@10", ""]);
});

test("prefetching waits for PREFETCH_DELAY_MS after the last state change", async (context) => {
  const { kernel, session, advanceTime } = setUpScheduler(context);
  await advanceTime(PREFETCH_DELAY_MS - 1);
  session.updateState({ feature: 1 });
  await kernel.drainQueues();
  await advanceTime(PREFETCH_DELAY_MS - 1);
  assert.equal(kernel.getPolls("prefetch").length, 0);
  await advanceTime(1);
  assert.equal(kernel.getPolls("prefetch").length, 1);
});

test("prefetching covers the nearest K first, then features, then details", async (context) => {
  const { kernel, advanceTime } = setUpScheduler(context);
  await advanceTime(PREFETCH_DELAY_MS);
  assert.equal(kernel.getPolls("prefetch").length, 0);
  await kernel.drainQueues();
  const expectedKs = [12, 5, 2, 50];
  assert.deepEqual(formatPolls(kernel, "prefetch"), [
    ...expectedKs.map((k) => `ranking@${k} profile@${k}`),
    "profile@10",
    ...expectedKs.map((k) => `findings@${k} intervals@${k}`),
  ]);
});

for (const { tab, isStopped, expected } of [
  { tab: "agreement", isStopped: false, expected: true },
  { tab: "agreement", isStopped: true, expected: false },
  { tab: "pairs", isStopped: false, expected: false },
]) {
  test(`tab=${tab}, isStopped=${isStopped}: prefetched=${expected}`, async (context) => {
    const { kernel, session, advanceTime } = setUpScheduler(context);
    session.selectedTab.value = tab;
    if (isStopped) session.stopRequest(tab);
    await advanceTime(PREFETCH_DELAY_MS);
    await kernel.drainQueues();
    assert.equal(formatPolls(kernel, "prefetch").join().includes(tab), expected);
  });
}

test("an error in a main panel disables prefetching", async (context) => {
  const { kernel, session, advanceTime } = setUpScheduler(context);
  await kernel.sendReply("main");
  session.stopRequest("ranking");
  await advanceTime(PREFETCH_DELAY_MS);
  await kernel.drainQueues();
  assert.deepEqual(kernel.getPolls("prefetch"), []);
});

test("stopping the scheduler cancels running jobs and sends nothing more", async (context) => {
  const { kernel, session, stopScheduler, advanceTime } = setUpScheduler(context);
  stopScheduler();
  session.updateState({ k: 5 });
  await advanceTime(PREFETCH_DELAY_MS);
  await kernel.drainQueues();
  assert.deepEqual(formatPolls(kernel, "main"), ["ranking@10 profile@10", ""]);
  assert.equal(kernel.history.length, 2);
});

test("a costly section is requested after the tab's other panels", async (context) => {
  const page = createPage();
  const agreement = { ...page.panels.agreement, sections: ["pairs", "absent", "export"] };
  Object.assign(page.panels, { agreement });
  const { kernel, session } = setUpScheduler(context, { ...page, initialTab: "agreement" });
  await kernel.sendReply("main");
  assert.deepEqual(formatPolls(kernel, "tab"), ["agreement@10 export@10"]);
  assert.deepEqual(formatPolls(kernel, "sections"), []);
  await kernel.sendReply("tab");
  session.updateState({ k: 5 });
  assert.deepEqual(formatPolls(kernel, "sections"), ["pairs@10"]);
  assert.equal(formatPolls(kernel, "main").at(-1), "ranking@5 profile@5");
});

test("selecting a feature clears the slice, but the kernel's echo keeps it", (context) => {
  const { session } = setUpScheduler(context);
  session.updateState({ feature: 1, slice: "first" });
  session.mergeState({ feature: 1 });
  assert.equal(session.state.value.slice, "first");
  session.updateState({ feature: 1 });
  assert.equal(session.state.value.slice, null);
});
