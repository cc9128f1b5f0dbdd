import { useRef } from "preact/hooks";
import type { ListItem } from "../protocol.ts";
import { useExplorerContext } from "./context.ts";
import { ErrorMessage } from "./Panel.tsx";

/** The summary's height depends only on its width and its length, so its arrival moves nothing. */
export function Summary() {
  const { session } = useExplorerContext();
  const { summaryLength } = session.page;
  const response = session.getResponse("summary");
  const lastResponse = useRef(response);
  lastResponse.current = response ?? lastResponse.current;
  const { items, error } = lastResponse.current ?? {};
  return (
    <section
      class="xi-summary"
      aria-label="Summary"
      aria-busy={!response && !session.isDisconnected}
      data-stale={!response}
      style={{ "--xi-summary-length": summaryLength }}
    >
      {error ? (
        <ErrorMessage error={error} onRetry={() => session.retryRequest("summary")} />
      ) : (
        <ul>
          {items
            ? items.map((item) => <Sentence key={item.tag} item={item} />)
            : Array.from({ length: summaryLength }, (_, index) => (
                <li key={index} class="xi-placeholder" aria-hidden="true" />
              ))}
        </ul>
      )}
    </section>
  );
}

function Sentence({ item: { tag, text, isUrgent, selection, panelId } }: { item: ListItem }) {
  const { session } = useExplorerContext();
  const content = (
    <>
      <span class="xi-topic" data-urgent={isUrgent}>
        {tag}
      </span>{" "}
      <span class="xi-sentence">{text}</span>
    </>
  );
  if (!panelId || !(panelId in session.page.panels)) {
    return (
      <li>
        <div>{content}</div>
      </li>
    );
  }
  return (
    <li>
      <button
        type="button"
        aria-description="Shows the evidence."
        onClick={() => {
          if (selection) session.updateState(selection);
          session.revealPanel(panelId);
        }}
      >
        {content}
      </button>
    </li>
  );
}
