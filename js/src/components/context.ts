import type { Signal } from "@preact/signals";
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Session } from "../session/session.ts";

export interface TooltipState {
  content: string | Record<string, unknown>;
  /** The anchor point, in viewport coordinates. */
  x: number;
  y: number;
}

export interface ExplorerContextValue {
  session: Session;
  isDark: Signal<boolean>;
  tooltip: Signal<TooltipState | null>;
}

export const ExplorerContext = createContext({} as ExplorerContextValue);

export const useExplorerContext = () => useContext(ExplorerContext);

/** Return the attributes that expose `help` as a tooltip and as an accessible description. */
export const getHelpAttributes = (help?: string) => ({
  "data-help": help,
  "aria-description": help,
});
