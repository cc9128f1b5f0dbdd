/** Keeps the notebook's saved picture of an explorer in step with the explorer's state. */
import type { AnyModel } from "@anywidget/types";
import type { KernelClient } from "../protocol.ts";

/** Rendering competes with the charts for the kernel, so it waits until the controls are idle. */
const DEBOUNCE_MS = 500;
const POLL_INTERVAL_MS = 200;

export function startPictureUpdates(model: AnyModel, kernel: KernelClient, signal: AbortSignal) {
  let timer: ReturnType<typeof setTimeout> | undefined;

  async function requestUpdate() {
    timer = undefined;
    const reply = await kernel.pollQueue("picture", [], []);
    if ("progress" in reply) timer ??= setTimeout(requestUpdate, POLL_INTERVAL_MS);
  }

  function scheduleUpdate() {
    clearTimeout(timer);
    if (!signal.aborted) timer = setTimeout(requestUpdate, DEBOUNCE_MS);
  }

  model.on("change:_page", scheduleUpdate);
  model.on("change:_state", scheduleUpdate);
}
