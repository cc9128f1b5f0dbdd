/** Maps a click or an arrow key on a chart to a state change. */

import { isJsonEqual } from "../equality.ts";
import type { Figure, Pixels, State } from "../protocol.ts";
import { toRows } from "./embed.ts";

const ARROW_OFFSETS: Record<string, [dx: number, dy: number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

const clampIndex = (value: number, size: number) =>
  Math.min(Math.max(Math.floor(value), 0), size - 1);

function getRowSelection(row: Record<string, unknown>, keys: string[]): State | null {
  const presentKeys = keys.filter((key) => key in row);
  return presentKeys.length
    ? (Object.fromEntries(presentKeys.map((key) => [key, row[key]])) as State)
    : null;
}

function getPixelSelection({ width, height, features }: Pixels, x: number, y: number): State {
  const pixelIndex = clampIndex(y, height) * width + clampIndex(x, width);
  return { feature: features?.[pixelIndex] ?? pixelIndex };
}

export function getClickSelection(figure: Figure, row: Record<string, unknown>, event: MouseEvent) {
  const selection = getRowSelection(
    row,
    (row.selectionKeys as string[] | undefined) ?? figure.selectionKeys,
  );
  if (!figure.pixels || !(event.target instanceof SVGImageElement)) return selection;
  const bounds = event.target.getBoundingClientRect();
  const x = ((event.clientX - bounds.left) / bounds.width) * figure.pixels.width;
  const y = ((event.clientY - bounds.top) / bounds.height) * figure.pixels.height;
  return { ...selection, ...getPixelSelection(figure.pixels, x, y) };
}

export function getKeySelection(figure: Figure, state: State, key: string): State | null {
  const offset = ARROW_OFFSETS[key];
  if (!offset) return null;
  const [dx, dy] = offset;
  const [rows = []] = Object.values(figure.data).map(toRows);
  if (figure.pixels) {
    const pixelIndex = Math.floor(Number(state.feature) / Number(rows[0]?.channels));
    const { width } = figure.pixels;
    return getPixelSelection(
      figure.pixels,
      (pixelIndex % width) + dx,
      Math.floor(pixelIndex / width) + dy,
    );
  }
  const selections = rows.map((row) => getRowSelection(row, figure.selectionKeys));
  const uniqueSelections = [
    ...new Map(selections.map((selection) => [JSON.stringify(selection), selection])).values(),
  ];
  const currentIndex = uniqueSelections.findIndex((selection) =>
    isJsonEqual({ ...state, ...selection }, state),
  );
  return (
    uniqueSelections[
      currentIndex < 0 ? 0 : clampIndex(currentIndex + dx + dy, uniqueSelections.length)
    ] ?? null
  );
}
