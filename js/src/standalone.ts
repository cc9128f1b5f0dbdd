/** The entry point of an exported page. */
import { decompressText, importRuntime } from "./gzip.ts";

function readEmbeddedBytes(id: string) {
  const base64 = document.getElementById(id)?.textContent ?? "";
  return Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
}

const [runtime, page] = await Promise.all([
  importRuntime(readEmbeddedBytes("runtime")),
  decompressText(readEmbeddedBytes("page")),
]);
runtime.mountPage(document.querySelector("main") as HTMLElement, JSON.parse(page));
