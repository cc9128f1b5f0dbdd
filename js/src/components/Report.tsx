import type { Page, Report } from "../protocol.ts";
import reportStyles from "../styles/report.css";
import { Controls } from "./Controls.tsx";
import { useExplorerContext } from "./context.ts";
import { MainPanels } from "./MainPanels.tsx";
import { Summary } from "./Summary.tsx";
import { TabContent, Tabs } from "./Tabs.tsx";

/** Return CSS that prints in the light colours. Printing does not wait for charts to redraw. */
function buildPrintStyles({ light, dark }: Page["colors"]) {
  const rules = Object.entries(light).map(
    ([name, hex]) => `
      .xi-frame { --xi-${name}: ${hex} !important }
      [fill="${dark[name]}"] { fill: ${hex} }
      [stroke="${dark[name]}"] { stroke: ${hex} }`,
  );
  return `@media print { ${rules.join("")} }`;
}

/** An exported page: the conclusions first, and the method's controls last. */
export function ReportView({ report }: { report: Report }) {
  const { session } = useExplorerContext();
  const { colors, controls, headline, notes, defaultState } = session.page;
  const hasInitialSettings = controls.every(
    ({ key }) => session.state.value[key] === defaultState[key],
  );
  return (
    <>
      <style>{reportStyles + buildPrintStyles(colors)}</style>
      <header>
        <h1>{report.title}</h1>
        <p class="xi-note">{headline}</p>
        {report.notes && <p class="xi-report-notes">{report.notes}</p>}
      </header>
      <Summary />
      <section class="xi-report-section">
        <h2>Which features matter?</h2>
        <p class="xi-note">
          The longer the coloured part of a bar, the more that feature alone tells about the true
          target (data) or the predictions (model). This shows association, not cause.
          {!hasInitialSettings && " These charts are at other settings than the summary."}
        </p>
        <MainPanels />
      </section>
      {Object.entries(report.sections).map(([tabId, title]) => (
        <section class="xi-report-section" key={tabId}>
          <h2>{title}</h2>
          <TabContent tabId={tabId} />
        </section>
      ))}
      <section class="xi-report-section xi-method">
        <h2>Explore the method</h2>
        <p class="xi-note">These controls also redraw the ranking and the profile above.</p>
        <div class="xi-body">
          <Controls controls={controls} />
          <Tabs />
        </div>
      </section>
      <section class="xi-report-section">
        <h2>About this page</h2>
        <p class="xi-note">{[report.settings, ...notes].join(" ")}</p>
      </section>
    </>
  );
}
