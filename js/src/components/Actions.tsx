/** The Copy as code and Export actions. */
import { useEffect, useState } from "preact/hooks";
import { downloadFile } from "../download.ts";
import { getHelpAttributes, useExplorerContext } from "./context.ts";
import { ErrorMessage, PendingStatus } from "./Panel.tsx";

const URL_LIFETIME_MS = 60_000;

export function ActionButtons() {
  const { session } = useExplorerContext();
  return (
    <div class="xi-actions">
      {["code", "export"].map((panelId) => (
        <button
          type="button"
          key={panelId}
          onClick={() => session.startAction(panelId)}
          {...getHelpAttributes(session.page.panels[panelId]?.help)}
        >
          {session.page.panels[panelId]?.title}
        </button>
      ))}
    </div>
  );
}

export function ActionStatus() {
  const { session } = useExplorerContext();
  const request = session.actionRequest.value;
  const response = request ? session.cache.get(request) : undefined;
  const [copyResult, setCopyResult] = useState<{ code: string; isCopied: boolean } | null>(null);

  useEffect(() => {
    if (!request || response?.text === undefined) return;
    const { text } = response;
    session.clearAction();
    session.cache.delete(request);
    if (request.panelId === "code") {
      copyToClipboard(text).then((isCopied) => setCopyResult({ code: text, isCopied }));
    } else {
      const url = URL.createObjectURL(new Blob([text], { type: "text/html" }));
      downloadFile(url, "xi-explorer.html");
      setTimeout(() => URL.revokeObjectURL(url), URL_LIFETIME_MS);
    }
  }, [response]);

  useEffect(() => {
    setCopyResult(null);
    if (response?.error) session.clearAction();
  }, [session.state.value]);

  return (
    <div class="xi-action-status">
      {request && !response && (
        <PendingStatus queue="action" onStop={() => session.clearAction()} />
      )}
      {request && response?.error && (
        <ErrorMessage error={response.error} onRetry={() => session.startAction(request.panelId)} />
      )}
      {copyResult && (
        <div class="xi-code">
          <pre>{copyResult.code}</pre>
          <span role="status">{copyResult.isCopied ? "Copied" : "Select it to copy it"}</span>
          <button type="button" onClick={() => setCopyResult(null)}>
            Close
          </button>
        </div>
      )}
    </div>
  );
}

/** Return whether `text` was copied. Non-HTTPS hosts and some iframes have no clipboard API. */
async function copyToClipboard(text: string) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return false;
  }
}
