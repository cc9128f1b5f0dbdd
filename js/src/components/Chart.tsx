import { useLayoutEffect, useRef } from "preact/hooks";
import { EmbeddedChart } from "../charts/embed.ts";
import { getClickSelection, getKeySelection } from "../charts/selection.ts";
import { downloadFile } from "../download.ts";
import { runAfterPaint } from "../paint.ts";
import type { Figure, State } from "../protocol.ts";
import { useExplorerContext } from "./context.ts";

const SCALE_BY_FORMAT = { svg: 1, png: 2 };

interface Props {
  figure: Figure;
  defaultSelection?: State;
  isDeferred: boolean;
}

export function Chart({ figure, defaultSelection, isDeferred }: Props) {
  const { session, isDark, tooltip } = useExplorerContext();
  const containerRef = useRef<HTMLDivElement>(null);
  const chartRef = useRef<EmbeddedChart>(null);
  const widthRef = useRef(0);
  const figureRef = useRef(figure);
  figureRef.current = figure;
  const state = session.state.value;
  const drawChart = () =>
    chartRef.current?.draw(figureRef.current, session.state.peek(), widthRef.current);

  useLayoutEffect(() => {
    const element = containerRef.current as HTMLDivElement;
    const { light, dark: darkColors } = session.page.colors;
    const darkColorPairs = Object.entries(light).map(
      ([name, hex]) => [hex, darkColors[name] ?? hex] as const,
    );
    const embeddedChart = new EmbeddedChart(
      element,
      session.specs[figure.chart] ?? {},
      new Map(isDark.value ? darkColorPairs : []),
      (_, event, __, content) => {
        tooltip.value = content ? { content, x: event.clientX, y: event.clientY + 12 } : null;
      },
    );
    embeddedChart.view.addEventListener("click", (event, item) => {
      const selection =
        item?.datum && getClickSelection(figureRef.current, item.datum, event as MouseEvent);
      if (selection) session.updateState(selection);
    });
    chartRef.current = embeddedChart;
    widthRef.current = element.clientWidth;
    const resizeObserver = new ResizeObserver(() => {
      if (element.clientWidth === widthRef.current) return;
      widthRef.current = element.clientWidth;
      requestAnimationFrame(drawChart);
    });
    resizeObserver.observe(element);
    return () => {
      resizeObserver.disconnect();
      chartRef.current = null;
      embeddedChart.dispose();
    };
  }, [session, figure.chart, isDark.value]);

  // A deferred chart draws after the main panels are painted; aria-busy stays true until then.
  useLayoutEffect(() => {
    if (!isDeferred) return void drawChart();
    session.deferredDrawCount.value++;
    runAfterPaint(() => {
      drawChart();
      session.deferredDrawCount.value--;
    });
  }, [session, figure, state, isDark.value]);

  function onKeyDown(event: KeyboardEvent) {
    const selection = getKeySelection(figure, { ...state, ...defaultSelection }, event.key);
    if (!selection) return;
    event.preventDefault();
    session.updateState(selection);
  }

  async function saveImage(format: string, scale: number) {
    const url = await chartRef.current?.view.toImageURL(format, scale);
    if (url) downloadFile(url, `${figure.name.toLowerCase().replaceAll(" ", "-")}.${format}`);
  }

  const isSelectable = figure.selectionKeys.length > 0;
  return (
    <figure
      class="xi-figure"
      data-chart={figure.chart}
      aria-label={figure.name}
      aria-description={isSelectable ? "The arrow keys move the selection." : undefined}
      tabIndex={isSelectable ? 0 : undefined}
      onKeyDown={isSelectable ? onKeyDown : undefined}
    >
      <div class="xi-chart" ref={containerRef} />
      <div class="xi-save">
        {Object.entries(SCALE_BY_FORMAT).map(([format, scale]) => (
          <button
            type="button"
            key={format}
            aria-label={`Save as ${format.toUpperCase()}`}
            onClick={() => saveImage(format, scale)}
          >
            {format.toUpperCase()}
          </button>
        ))}
      </div>
    </figure>
  );
}
