/** Mounts the explorer as a widget with a kernel, or as an exported page. */
import type { RenderProps } from "@anywidget/types";
import { render } from "preact";
import { Explorer } from "./components/Explorer.tsx";
import type { Page } from "./protocol.ts";
import { createKernelClient } from "./session/kernel.ts";
import { startPictureUpdates } from "./session/picture.ts";
import { restorePanelState } from "./session/restore.ts";
import { startScheduler } from "./session/scheduler.ts";
import { Session } from "./session/session.ts";

export function mountPage(element: HTMLElement, page: Page) {
  render(<Explorer session={new Session(page, {}, null)} />, element);
}

export function mountWidget({ model, el: element, signal }: RenderProps) {
  const kernel = createKernelClient(model);
  let session: Session;
  let lastSessionWithCharts: Session | undefined;
  let stopScheduler = () => {};

  function startSession() {
    stopScheduler();
    session = new Session(model.get("_page"), model.get("_state"), kernel);
    if (lastSessionWithCharts) restorePanelState(lastSessionWithCharts, session);
    if (session.page.tabs.length) lastSessionWithCharts = session;
    stopScheduler = startScheduler(session, kernel);
    render(<Explorer session={session} picture={model.get("_picture")} />, element);
  }

  // Jupyter's widget managers set this class on a view whose model has no live comm.
  const checkConnection = () => {
    if (element.classList.contains("jupyter-widgets-disconnected")) kernel.markDisconnected();
  };
  const classObserver = new MutationObserver(checkConnection);
  classObserver.observe(element, { attributeFilter: ["class"] });
  checkConnection();

  startSession();
  startPictureUpdates(model, kernel, signal);
  model.on("change:_page", startSession);
  model.on("change:_state", () => session.mergeState(model.get("_state")));
  signal.addEventListener("abort", () => {
    classObserver.disconnect();
    stopScheduler();
    render(null, element);
  });
}
