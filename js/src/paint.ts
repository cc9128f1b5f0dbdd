/** Run `callback` after the next frame is painted. */
export const runAfterPaint = (callback: () => void) =>
  requestAnimationFrame(() => setTimeout(callback));
