import assert from "node:assert/strict";
import { EventEmitter } from "node:events";
import { type TestContext, test } from "node:test";
import type { AnyModel } from "@anywidget/types";
import { createKernelClient, REPLY_TIMEOUT_MS } from "../src/session/kernel.ts";

function setUpClient(context: TestContext) {
  context.mock.timers.enable({ apis: ["setTimeout"] });
  const send = context.mock.fn((_message: { id: string }) => {});
  const model = Object.assign(new EventEmitter(), { send });
  const createClient = () => createKernelClient(model as unknown as AnyModel);
  const sendReply = (messageIndex: number, reply: object = {}) =>
    model.emit("msg:custom", { id: send.mock.calls[messageIndex]?.arguments[0].id, ...reply });
  return { client: createClient(), createClient, send, sendReply };
}

test("two views of a widget each receive their own reply", async (context) => {
  const { client, createClient, sendReply } = setUpClient(context);
  const replies = [client, createClient()].map((view) => view.pollQueue("main", [], []));
  sendReply(1, { view: 1 });
  sendReply(0, { view: 0 });
  assert.deepEqual(await Promise.all(replies), [{ view: 0 }, { view: 1 }]);
});

test("the status is unresponsive from the timeout until the next reply", (context) => {
  const { client, sendReply } = setUpClient(context);
  client.pollQueue("main", [], []);
  context.mock.timers.tick(REPLY_TIMEOUT_MS - 1);
  client.pollQueue("tab", [], []);
  assert.equal(client.status.value, "connected");
  context.mock.timers.tick(1);
  assert.equal(client.status.value, "unresponsive");
  sendReply(0);
  assert.equal(client.status.value, "connected");
  sendReply(1);
  context.mock.timers.tick(REPLY_TIMEOUT_MS);
  assert.equal(client.status.value, "connected");
});

test("a failed send sets the status to disconnected, and the timeout keeps it", (context) => {
  const { client, send } = setUpClient(context);
  send.mock.mockImplementation(() => {
    throw new Error("Cannot send");
  });
  client.pollQueue("main", [], []);
  context.mock.timers.tick(REPLY_TIMEOUT_MS);
  assert.equal(client.status.value, "disconnected");
});
