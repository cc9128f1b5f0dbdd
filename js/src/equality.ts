/** Compare two JSON values by their serialisation. Object keys must be in the same order. */
export const isJsonEqual = (first: unknown, second: unknown) =>
  JSON.stringify(first) === JSON.stringify(second);
