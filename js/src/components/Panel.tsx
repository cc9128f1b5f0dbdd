import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { isJsonEqual } from "../equality.ts";
import type { ListItem, PanelResponse, State } from "../protocol.ts";
import { Chart } from "./Chart.tsx";
import { Controls } from "./Controls.tsx";
import { useExplorerContext } from "./context.ts";
import { TableView } from "./Table.tsx";

const HIGHLIGHT_MS = 1500;

interface Props {
  panelId: string;
  queue: string;
  /** A response that replaces the panel's own once it has figures: the ranking with intervals. */
  detailedResponse?: PanelResponse;
  hasHeading?: boolean;
  children?: ComponentChildren;
}

/** Renders the response for `panelId`. The previous response stays visible until the next arrives. */
export function Panel({ panelId, queue, detailedResponse, hasHeading, children }: Props) {
  const { session } = useExplorerContext();
  const response = detailedResponse?.figures ? detailedResponse : session.getResponse(panelId);
  const lastResponse = useRef(response);
  lastResponse.current = response ?? lastResponse.current;
  const {
    title,
    note,
    figures = [],
    items = [],
    table,
    button,
    defaultSelection,
    error,
  } = lastResponse.current ?? {};
  const { title: panelTitle, controls = [] } = session.page.panels[panelId] ?? {};
  const panelRef = useReveal(panelId, !!response);
  return (
    <div
      ref={panelRef}
      tabIndex={-1}
      class="xi-panel"
      data-panel={panelId}
      data-stale={!response}
      aria-busy={!response && !session.isDisconnected}
    >
      {(hasHeading || controls.length > 0) && (
        <div class="xi-panel-head">
          {(hasHeading || title) && <strong aria-live="polite">{title ?? panelTitle}</strong>}
          {controls.length > 0 && <Controls controls={controls} />}
          {button && (
            <button type="button" onClick={() => session.updateState(button.selection)}>
              {button.text}
            </button>
          )}
        </div>
      )}
      {children}
      {!response && <PendingStatus queue={queue} onStop={() => session.stopRequest(panelId)} />}
      {error && <ErrorMessage error={error} onRetry={() => session.retryRequest(panelId)} />}
      {detailedResponse?.error && !error && (
        <ErrorMessage
          error={detailedResponse.error}
          onRetry={() => session.retryRequest("intervals")}
        />
      )}
      <div class="xi-content">
        {items.length > 0 && <ItemList items={items} defaultSelection={defaultSelection} />}
        {table && <TableView table={table} name={title} />}
        {figures.map((figure) => (
          <Chart
            key={figure.chart}
            figure={figure}
            defaultSelection={defaultSelection}
            isDeferred={queue !== "main" && !session.page.report}
          />
        ))}
      </div>
      {note && <p class="xi-note">{note}</p>}
    </div>
  );
}

/** Scroll to the panel when a link reveals it, and again when its response gives it its height. */
function useReveal(panelId: string, hasResponse: boolean) {
  const { session } = useExplorerContext();
  const panelRef = useRef<HTMLDivElement>(null);
  const isRevealed = session.revealedPanel.value === panelId;
  useEffect(() => {
    const element = panelRef.current;
    if (!isRevealed || !element) return;
    element.focus({ preventScroll: true });
    element.scrollIntoView({ block: "nearest" });
    if (!hasResponse) return;
    element.animate({ boxShadow: ["inset 0 0 0 2px var(--xi-data)", "none"] }, HIGHLIGHT_MS);
    session.revealedPanel.value = null;
  }, [isRevealed, hasResponse]);
  return panelRef;
}

function ItemList({ items, defaultSelection }: { items: ListItem[]; defaultSelection?: State }) {
  const { session } = useExplorerContext();
  const state = { ...session.state.value, ...defaultSelection };
  return (
    <ul class="xi-items">
      {items.map(({ tag, text, detail, isUrgent, selection }) => {
        const content = (
          <>
            <span class="xi-tag" data-urgent={isUrgent}>
              {tag}
            </span>
            <span>
              {text}
              {detail && <small>{detail}</small>}
            </span>
          </>
        );
        return (
          <li key={tag + text}>
            {selection ? (
              <button
                type="button"
                aria-pressed={isJsonEqual({ ...state, ...selection }, state)}
                onClick={() => session.updateState(selection)}
              >
                {content}
              </button>
            ) : (
              <div>{content}</div>
            )}
          </li>
        );
      })}
    </ul>
  );
}

export function PendingStatus({ queue, onStop }: { queue: string; onStop: () => void }) {
  const { session } = useExplorerContext();
  const progress = session.progressByQueue.value[queue];
  if (session.isDisconnected) {
    return (
      <div class="xi-waiting" role="status">
        Not available without a kernel
      </div>
    );
  }
  const fallbackText =
    session.kernel?.status.value === "unresponsive" ? "No reply yet" : "Waiting for the kernel";
  return (
    <div class="xi-waiting" role="status">
      {progress?.description ?? fallbackText}
      <progress aria-label="Progress" value={progress?.completed} max={progress?.total} />
      <button type="button" onClick={onStop}>
        Stop
      </button>
    </div>
  );
}

export function ErrorMessage({ error, onRetry }: { error: string; onRetry?: () => void }) {
  const { session } = useExplorerContext();
  return (
    <div class="xi-error" role="alert">
      <span>{error}</span>
      {onRetry && session.kernel && (
        <button type="button" onClick={onRetry}>
          Try again
        </button>
      )}
    </div>
  );
}
