/**
 * The widget's entry point. It only loads the runtime bundle (Vega and the explorer), which is
 * stored in a second widget shared by a kernel's explorers and imported once per browser page.
 */
import type { RenderProps } from "@anywidget/types";
import { importRuntime } from "./gzip.ts";

const HOST_TIMEOUT_MS = 2000;

const runtimeCache = globalThis as unknown as Record<symbol, ReturnType<typeof importRuntime>>;

async function fetchFromSharedWidget({ host, model }: RenderProps): Promise<BlobPart> {
  const source = (await host.getModel(model.get("_runtime").reference)).get("source");
  if (!source?.byteLength)
    throw new Error("The runtime widget's `source` trait is missing or empty.");
  return source;
}

/** Fallback for hosts that cannot resolve a widget model from another cell's output. */
function fetchFromKernel({ model }: RenderProps): Promise<BlobPart> {
  return new Promise((resolve) => {
    // In Colab, `buffers` is undefined for a message without buffers.
    model.on("msg:custom", ({ runtime }, buffers) => runtime && resolve(buffers[0] as BlobPart));
    model.send({ runtime: true });
  });
}

function fetchRuntime(props: RenderProps): Promise<BlobPart> {
  const { promise: hostFailure, resolve: reportHostFailure } = Promise.withResolvers<unknown>();
  const timer = setTimeout(reportHostFailure, HOST_TIMEOUT_MS);
  const sharedSource = fetchFromSharedWidget(props);
  sharedSource.then(() => clearTimeout(timer), reportHostFailure);
  return Promise.any([sharedSource, hostFailure.then(() => fetchFromKernel(props))]);
}

async function render(props: RenderProps) {
  const cacheKey = Symbol.for(`xi-widgets ${props.model.get("_runtime").digest}`);
  if (!runtimeCache[cacheKey]) {
    // Cache only a completed fetch: one pending on a dead kernel would block other explorers.
    const source = await fetchRuntime(props);
    runtimeCache[cacheKey] ??= importRuntime(source);
  }
  const runtime = await runtimeCache[cacheKey];
  if (!props.signal.aborted) runtime.mountWidget(props);
}

export default { render };
