import { signal } from "@preact/signals";
import type { PanelRequest, PanelResponse, ResponseBatch } from "../protocol.ts";

/** Serialise `request` with sorted keys, so that the property order does not affect the key. */
const toCacheKey = (request: PanelRequest) => JSON.stringify(request, Object.keys(request).sort());

/** Responses by request, with FIFO eviction. `get` subscribes the calling effect to changes. */
export class ResponseCache {
  readonly #maxSize: number;
  readonly #responses = new Map<string, PanelResponse>();
  readonly #version = signal(0);

  constructor(maxSize: number) {
    this.#maxSize = maxSize;
  }

  get(request: PanelRequest) {
    this.#version.value;
    return this.#responses.get(toCacheKey(request));
  }

  setAll(entries: ResponseBatch["responses"]) {
    for (const [request, response] of entries) this.#responses.set(toCacheKey(request), response);
    const evictionCount = Math.max(0, this.#responses.size - this.#maxSize);
    for (const key of this.#responses.keys().take(evictionCount)) this.#responses.delete(key);
    this.#notifySubscribers();
  }

  delete(request: PanelRequest) {
    this.#responses.delete(toCacheKey(request));
    this.#notifySubscribers();
  }

  #notifySubscribers() {
    this.#version.value = this.#version.peek() + 1;
  }
}
