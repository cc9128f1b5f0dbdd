import { useSignal } from "@preact/signals";
import { render } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import {
  getPrefetchRequests,
  getTabPanelIds,
  getUncachedRequests,
  hasPendingRequests,
} from "../session/requests.ts";
import type { Session } from "../session/session.ts";
import controlStyles from "../styles/controls.css";
import frameStyles from "../styles/frame.css";
import listStyles from "../styles/lists.css";
import panelStyles from "../styles/panels.css";
import sectionStyles from "../styles/sections.css";
import summaryStyles from "../styles/summary.css";
import tabStyles from "../styles/tabs.css";
import { Controls } from "./Controls.tsx";
import { ExplorerContext, type TooltipState, useExplorerContext } from "./context.ts";
import { Header } from "./Header.tsx";
import { MainPanels } from "./MainPanels.tsx";
import { ErrorMessage } from "./Panel.tsx";
import { ReportView } from "./Report.tsx";
import { Summary } from "./Summary.tsx";
import { Tabs } from "./Tabs.tsx";
import { ThemeProbe } from "./ThemeProbe.tsx";
import { createHelpHandlers, Tooltip } from "./Tooltip.tsx";

const STYLES =
  frameStyles +
  controlStyles +
  panelStyles +
  listStyles +
  sectionStyles +
  summaryStyles +
  tabStyles;

/** `picture` is the CSS class of the image that replaces this explorer in a saved notebook. */
export function Explorer({ session, picture }: { session: Session; picture?: string }) {
  const isDark = useSignal(false);
  const tooltip = useSignal<TooltipState | null>(null);
  const context = useMemo(() => ({ session, isDark, tooltip }), [session]);
  return (
    <ExplorerContext.Provider value={context}>
      <ThemeProbe />
      <ShadowHost picture={picture} />
    </ExplorerContext.Provider>
  );
}

/** The root element. It exposes the status as attributes; its content is in a shadow root. */
function ShadowHost({ picture }: { picture?: string }) {
  const context = useExplorerContext();
  const { session, isDark } = context;

  const isPending =
    session.isRunningCommand.value ||
    hasPendingRequests(session, "main") ||
    getUncachedRequests(session, getTabPanelIds(session)).length > 0;
  const isBusy = session.deferredDrawCount.value > 0 || (isPending && !session.isDisconnected);
  const drawnK = useRef<unknown>(undefined);
  if (!hasPendingRequests(session, "main")) drawnK.current = session.state.value.k;
  const needsPicture = session.isDisconnected && drawnK.current === undefined;
  const pictureSelector = `.${picture}, .jp-OutputArea-child:has(> div > .${picture})`;

  const hostRef = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const host = hostRef.current as HTMLDivElement;
    render(
      <ExplorerContext.Provider value={context}>
        <style>{STYLES}</style>
        <Frame />
      </ExplorerContext.Provider>,
      host.shadowRoot ?? host.attachShadow({ mode: "open" }),
    );
  }, [context]);
  useLayoutEffect(() => {
    const shadowRoot = hostRef.current?.shadowRoot as ShadowRoot;
    return () => render(null, shadowRoot);
  }, []);

  return (
    <>
      {picture && !needsPicture && (
        <style>{`${pictureSelector} { display: none !important }`}</style>
      )}
      <div
        ref={hostRef}
        class="xi-explorer"
        aria-busy={isBusy}
        data-k={drawnK.current}
        data-filled={
          !isPending &&
          !isBusy &&
          !hasPendingRequests(session, "checks") &&
          !hasPendingRequests(session, "summary") &&
          !getPrefetchRequests(session).length
        }
        data-theme={isDark.value ? "dark" : "light"}
        // Key events are retargeted to this element; JupyterLab would run them as shortcuts.
        data-lm-suppress-shortcuts="true"
      />
    </>
  );
}

function Frame() {
  const { session, isDark, tooltip } = useExplorerContext();
  const { colors, controls, report, tabs } = session.page;
  const palette = Object.entries(isDark.value ? colors.dark : colors.light);
  return (
    <div
      class="xi-frame"
      data-report={!!report}
      data-theme={isDark.value ? "dark" : "light"}
      style={Object.fromEntries(palette.map(([name, hex]) => [`--xi-${name}`, hex]))}
      {...createHelpHandlers(tooltip)}
    >
      <ConnectionAlert />
      {report ? <ReportView report={report} /> : <Header />}
      {!report && tabs.length > 0 && (
        <div class="xi-body" key={session.page}>
          <Summary />
          <Controls controls={controls} />
          <MainPanels />
          <Tabs />
        </div>
      )}
      <Tooltip />
    </div>
  );
}

function ConnectionAlert() {
  const { session } = useExplorerContext();
  const status = session.kernel?.status.value;
  if (status === "disconnected") {
    return <ErrorMessage error="This explorer has no kernel. To update it, run this cell again." />;
  }
  if (status === "unresponsive") {
    return (
      <ErrorMessage error="The kernel has not replied. If it is busy, the explorer will resume by itself. If it has stopped, run this cell again." />
    );
  }
  return null;
}
