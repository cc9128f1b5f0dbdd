import { getHelpAttributes, useExplorerContext } from "./context.ts";
import { Panel } from "./Panel.tsx";

/** The ranking beside the selected feature's profile. */
export function MainPanels() {
  return (
    <div class="xi-main">
      <RankingPanel />
      <Panel panelId="profile" queue="main" hasHeading />
    </div>
  );
}

function RankingPanel() {
  const { session } = useExplorerContext();
  return (
    <Panel
      panelId="ranking"
      queue="main"
      detailedResponse={session.getResponse("intervals")}
      hasHeading
    >
      <div class="xi-legend">
        {session.page.legend.map(({ text, help, swatch }) => (
          <button type="button" key={text} data-swatch={swatch} {...getHelpAttributes(help)}>
            {text}
          </button>
        ))}
      </div>
    </Panel>
  );
}
