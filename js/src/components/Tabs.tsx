import { useRef } from "preact/hooks";
import { getPanelQueue, getTabPanelIds } from "../session/requests.ts";
import { ActionButtons, ActionStatus } from "./Actions.tsx";
import { getHelpAttributes, useExplorerContext } from "./context.ts";
import { Panel } from "./Panel.tsx";

const ARROW_OFFSETS: Record<string, number> = { ArrowLeft: -1, ArrowRight: 1 };

interface TabListProps {
  name: string;
  entries: { title?: string; help?: string; count?: number }[];
  /** With -1, the list is hidden. */
  selectedIndex: number;
  onSelect(index: number): void;
}

function TabList({ name, entries, selectedIndex, onSelect }: TabListProps) {
  function onKeyDown(event: KeyboardEvent) {
    const offset = ARROW_OFFSETS[event.key];
    if (!offset) return;
    const index = (selectedIndex + offset + entries.length) % entries.length;
    onSelect(index);
    ((event.currentTarget as HTMLElement).children[index] as HTMLElement).focus();
    event.preventDefault();
  }
  return (
    <div role="tablist" aria-label={name} hidden={selectedIndex < 0} onKeyDown={onKeyDown}>
      {entries.map(({ title, help, count }, index) => (
        <button
          type="button"
          role="tab"
          key={title}
          aria-selected={index === selectedIndex}
          tabIndex={index === selectedIndex ? 0 : -1}
          data-count={count || undefined}
          onClick={() => onSelect(index)}
          {...getHelpAttributes(help)}
        >
          {title}
        </button>
      ))}
    </div>
  );
}

/** A row of questions, the tabs of the open question, and the open tab. */
export function Tabs() {
  const { session } = useExplorerContext();
  const { tabGroups, panels } = session.page;
  const activeTab = session.activeTab.value;
  const groupIndex = tabGroups.findIndex(({ tabs }) => tabs.includes(activeTab));
  const lastTabByGroup = useRef<string[]>([]).current;
  lastTabByGroup[groupIndex] = activeTab;
  const findingCount = session.getResponse("findings")?.items?.length;
  const selectTab = (panelId = activeTab) => {
    session.selectedTab.value = panelId;
  };

  return (
    <>
      <div class="xi-tab-bar">
        <TabList
          name="Questions"
          entries={tabGroups.map((group) => ({
            ...group,
            count: group.tabs.includes("findings") ? findingCount : undefined,
          }))}
          selectedIndex={groupIndex}
          onSelect={(index) => selectTab(lastTabByGroup[index] ?? tabGroups[index]?.tabs[0])}
        />
        {session.kernel && <ActionButtons />}
      </div>
      <ActionStatus />
      <div class="xi-subtab-bar" hidden={activeTab === "findings"}>
        {tabGroups.map(
          ({ title, tabs }) =>
            !tabs.includes("findings") && (
              <TabList
                key={title}
                name={title}
                entries={tabs.map((panelId) => panels[panelId] ?? {})}
                selectedIndex={tabs.indexOf(activeTab)}
                onSelect={(index) => selectTab(tabs[index])}
              />
            ),
        )}
        <p class="xi-note">{panels[activeTab]?.help}</p>
      </div>
      <div role="tabpanel" aria-label={panels[activeTab]?.title}>
        <TabContent tabId={activeTab} />
      </div>
    </>
  );
}

/** The panel `tabId` and its sections. */
export function TabContent({ tabId }: { tabId: string }) {
  const { session } = useExplorerContext();
  const panelIds = getTabPanelIds(session, tabId);
  const hasSections = panelIds.length > 1;
  return (
    <div class={hasSections ? "xi-sections" : undefined}>
      {panelIds.map((panelId) => (
        <Panel
          key={panelId}
          panelId={panelId}
          queue={getPanelQueue(session, panelId)}
          hasHeading={hasSections}
        />
      ))}
    </div>
  );
}
