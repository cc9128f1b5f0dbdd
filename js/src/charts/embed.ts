import { changeset, logger, parse, type Spec, type TooltipHandler, View } from "vega";
import { compile } from "vega-lite";
import type { Columns, Figure, State } from "../protocol.ts";

type Row = Record<string, unknown>;

const ERROR_LOGGER = logger(1);
const compiledSpecCache = new Map<string, Spec>();

/** A Vega view that is created once; later draws only update its data and signals. */
export class EmbeddedChart {
  readonly view: View;
  readonly #boundStateKeys: string[];
  readonly #hasWidthSignal: boolean;
  #figure?: Figure;
  #width = 0;
  #isDisposed = false;
  #drawQueue: Promise<unknown> = Promise.resolve();
  readonly #rowsByDataset = new Map<string, Row[]>();

  constructor(
    element: HTMLElement,
    spec: object,
    colorMap: Map<string, string>,
    tooltip: TooltipHandler,
  ) {
    const specJson = JSON.stringify(spec).replace(
      /#[0-9a-f]{6}/g,
      (hex) => colorMap.get(hex) ?? hex,
    );
    const vegaSpec =
      compiledSpecCache.get(specJson) ??
      compile(JSON.parse(specJson), { logger: ERROR_LOGGER }).spec;
    compiledSpecCache.set(specJson, vegaSpec);
    this.#boundStateKeys = (vegaSpec.signals ?? []).flatMap(
      ({ name }) => name.match(/^state_(.+)/)?.[1] ?? [],
    );
    this.#hasWidthSignal = !!vegaSpec.signals?.some(({ name }) => name === "container_width");
    this.view = new View(parse(vegaSpec), { renderer: "svg", container: element, tooltip });
  }

  /** Queue a draw. Vega drops a pending changeset if another is submitted before it runs. */
  draw(figure: Figure, state: State, width: number) {
    const drawFrame = () => this.#draw(figure, state, width);
    this.#drawQueue = this.#drawQueue.then(drawFrame, drawFrame);
  }

  dispose() {
    this.#isDisposed = true;
    this.view.finalize();
  }

  async #draw(figure: Figure, state: State, width: number) {
    if (this.#isDisposed) return;
    if (figure !== this.#figure) {
      this.#figure = figure;
      for (const [name, columns] of Object.entries(figure.data)) {
        this.#updateDataset(name, toRows(columns));
      }
      this.view.resize();
    }
    if (width && width !== this.#width) {
      this.#width = width;
      if (this.#hasWidthSignal) this.view.signal("container_width", width);
      this.view.width(width).resize();
    }
    for (const key of this.#boundStateKeys) this.view.signal(`state_${key}`, state[key] ?? -1);
    const previousWidth = this.view.width();
    await this.view.runAsync();
    // Autosize can reduce the plot width, and wrapped marks may then need more height.
    if (this.view.width() !== previousWidth) await this.view.resize().runAsync();
  }

  /** Modify dataset `name` in place, so that Vega reuses the SVG elements of unchanged rows. */
  #updateDataset(name: string, nextRows: Row[]) {
    const rows = this.#rowsByDataset.get(name) ?? [];
    const addedRows = nextRows.slice(rows.length);
    const changes = changeset().remove(rows.splice(nextRows.length)).insert(addedRows);
    for (const [index, row] of rows.entries()) {
      for (const [field, value] of Object.entries(nextRows[index] as Row)) {
        if (row[field] !== value) changes.modify(row, field, value);
      }
    }
    this.#rowsByDataset.set(name, [...rows, ...addedRows]);
    this.view.change(name, changes);
  }
}

export function toRows(columns: Columns) {
  const entries = Object.entries(columns);
  return (entries[0]?.[1] ?? []).map((_, index) => {
    const row: Row = {};
    for (const [field, values] of entries) row[field] = values[index];
    return row;
  });
}
