import assert from "node:assert/strict";
import { test } from "node:test";
import { effect } from "@preact/signals";
import type { ResponseBatch } from "../src/protocol.ts";
import { ResponseCache } from "../src/session/cache.ts";
import { MAX_CACHED_RESPONSES, Session } from "../src/session/session.ts";
import { createPage, MockKernel } from "./fixtures.ts";

const createRequest = (k: number) => ({ panelId: "ranking", k });
const createEntries = (count: number): ResponseBatch["responses"] =>
  Array.from({ length: count }, (_, k) => [createRequest(k), { title: `k=${k}` }]);

test("the cache key ignores property order and distinguishes values", () => {
  const cache = new ResponseCache(10);
  cache.setAll([[{ panelId: "ranking", label: null, given: [1, 2] }, { title: "hit" }]]);
  assert.equal(cache.get({ given: [1, 2], label: null, panelId: "ranking" })?.title, "hit");
  assert.equal(cache.get({ given: [1, 2], label: 0, panelId: "ranking" }), undefined);
  assert.equal(cache.get({ given: [1], label: null, panelId: "ranking" }), undefined);
});

test("the oldest entries are evicted above maxSize", () => {
  const cache = new ResponseCache(2);
  cache.setAll(createEntries(4));
  const titles = [0, 1, 2, 3].map((k) => cache.get(createRequest(k))?.title);
  assert.deepEqual(titles, [undefined, undefined, "k=2", "k=3"]);
});

test("subscribers are notified of insertions and deletions", () => {
  const cache = new ResponseCache(10);
  const titles: unknown[] = [];
  const disposeEffect = effect(() => void titles.push(cache.get(createRequest(0))?.title));
  cache.setAll(createEntries(1));
  cache.delete(createRequest(0));
  disposeEffect();
  assert.deepEqual(titles, [undefined, "k=0", undefined]);
});

test("a response stays valid when a state key that its panel does not use changes", () => {
  const session = new Session(createPage({ responses: createEntries(11) }), {}, new MockKernel());
  session.updateState({ feature: 3 });
  assert.equal(session.getResponse("ranking")?.title, "k=10");
  session.updateState({ k: 11 });
  assert.equal(session.getResponse("ranking"), undefined);
});

test("a live session evicts responses and an exported page does not", () => {
  const page = createPage({ responses: createEntries(MAX_CACHED_RESPONSES + 1) });
  assert.equal(new Session(page, { k: 0 }, new MockKernel()).getResponse("ranking"), undefined);
  assert.equal(new Session(page, { k: 0 }, null).getResponse("ranking")?.title, "k=0");
});

test("an exported page reports a cache miss instead of waiting", () => {
  const session = new Session(createPage(), {}, null);
  assert.match(session.getResponse("ranking")?.note ?? "", /leaves that out/);
});

test("the first findings response fixes the default tab", () => {
  const session = new Session(createPage(), {}, new MockKernel());
  const request = session.buildRequest("findings");
  session.storeResponses({ responses: [[request, { items: [] }]], specs: {} });
  assert.equal(session.activeTab.value, "agreement");
  const items = [{ tag: "leak", text: "", selection: null }];
  session.storeResponses({ responses: [[request, { items }]], specs: {} });
  assert.equal(session.activeTab.value, "agreement");
});

test("only the user's state changes are sent to the kernel", () => {
  const kernel = new MockKernel();
  const session = new Session(createPage(), {}, kernel);
  session.mergeState({ k: 5 });
  session.updateState({ feature: 1 });
  assert.deepEqual(session.state.value, { k: 5, feature: 1 });
  assert.deepEqual(kernel.syncedChanges, [{ feature: 1 }]);
});
