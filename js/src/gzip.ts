/** Decompress gzipped `bytes` and decode them as UTF-8. */
export function decompressText(bytes: BlobPart): Promise<string> {
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).text();
}

/** Import the gzipped runtime bundle in `bytes` as an ES module. */
export async function importRuntime(bytes: BlobPart): Promise<typeof import("./runtime.tsx")> {
  const url = URL.createObjectURL(
    new Blob([await decompressText(bytes)], { type: "text/javascript" }),
  );
  try {
    return await import(url);
  } finally {
    URL.revokeObjectURL(url);
  }
}
