import type { AnyModel } from "@anywidget/types";
import { signal } from "@preact/signals";
import { runAfterPaint } from "../paint.ts";
import type {
  CommandMessage,
  KernelClient,
  KernelStatus,
  PollMessage,
  Reply,
  State,
} from "../protocol.ts";

/** A free kernel replies to every poll within about 40 ms, however long the job takes. */
export const REPLY_TIMEOUT_MS = 10_000;

/** Create a request-reply client on top of the custom messages of `model`. */
export function createKernelClient(model: AnyModel): KernelClient & { markDisconnected(): void } {
  const status = signal<KernelStatus>("connected");
  // Replies are broadcast to every view of a widget, so message IDs include a client ID.
  const clientId = Math.random().toString(36).slice(2);
  const resolversById = new Map<string, (reply: Reply) => void>();
  let messageCount = 0;
  let unsyncedState: State = {};
  let replyTimer: ReturnType<typeof setTimeout> | undefined;

  model.on("msg:custom", ({ id, ...reply }) => {
    resolversById.get(id)?.(reply);
    resolversById.delete(id);
    // Any message proves that the kernel is alive, whatever the host reported.
    status.value = "connected";
    resetReplyTimer();
  });

  function resetReplyTimer() {
    clearTimeout(replyTimer);
    if (!resolversById.size) return;
    replyTimer = setTimeout(() => {
      if (status.peek() === "connected") status.value = "unresponsive";
    }, REPLY_TIMEOUT_MS);
  }

  function markDisconnected() {
    status.value = "disconnected";
  }

  function sendMessage(body: Omit<PollMessage, "id"> | Omit<CommandMessage, "id">) {
    const id = `${clientId} ${++messageCount}`;
    const { promise, resolve } = Promise.withResolvers<Reply>();
    resolversById.set(id, resolve);
    if (resolversById.size === 1) resetReplyTimer();
    try {
      model.send({ id, ...body });
    } catch {
      // JupyterLab throws once the comm is disposed, after a restart or a shutdown.
      markDisconnected();
    }
    return promise;
  }

  function flushState() {
    const syncedState = model.get("_state");
    const entries = Object.entries(unsyncedState).filter(([key]) => key in syncedState);
    unsyncedState = {};
    if (!entries.length) return;
    model.set("_state", { ...syncedState, ...Object.fromEntries(entries) });
    model.save_changes();
  }

  return {
    status,
    markDisconnected,
    pollQueue: (queue, requests, cachedSpecNames) =>
      sendMessage({ clientId, queue, requests, cachedSpecNames }),
    runCommand: (command, parameters) => sendMessage({ command, parameters }),
    // Each message makes JupyterLab redraw its toolbars, so it is sent after the charts are painted.
    syncState(change) {
      Object.assign(unsyncedState, change);
      runAfterPaint(flushState);
    },
  };
}
