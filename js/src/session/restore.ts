import type { Session } from "./session.ts";

/** Copy the open tab and the panels' control values, which Python does not store, if still valid. */
export function restorePanelState(previous: Session, session: Session) {
  const tab = previous.selectedTab.value;
  if (tab && session.page.tabs.includes(tab)) session.selectedTab.value ??= tab;
  const controls = Object.values(session.page.panels).flatMap((panel) => panel.controls);
  for (const { key, kind, options } of controls) {
    const value = previous.state.value[key];
    const isValid = kind === "search" || options.some((option) => option.value === value);
    if (value !== undefined && isValid) session.mergeState({ [key]: value });
  }
}
