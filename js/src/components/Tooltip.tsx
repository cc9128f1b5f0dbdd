import type { Signal } from "@preact/signals";
import { Fragment } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { type TooltipState, useExplorerContext } from "./context.ts";

const MARGIN_PX = 6;
/** A tooltip above its anchor must clear a control or the pointer. */
const ANCHOR_CLEARANCE_PX = 36;

/** Return the viewport coordinate below which the window or a scroll container clips `frame`. */
function getVisibleBottom(frame: Element) {
  let bottom = Math.min(frame.getBoundingClientRect().bottom, innerHeight);
  const { host } = frame.getRootNode() as ShadowRoot;
  // The overflow of the body applies to the window, not to the body's own box.
  for (let node = host.parentElement; node && node !== document.body; node = node.parentElement) {
    if (getComputedStyle(node).overflowY !== "visible") {
      bottom = Math.min(bottom, node.getBoundingClientRect().bottom);
    }
  }
  return bottom;
}

/** Create delegated event handlers that show `data-help` text on hover and on keyboard focus. */
export function createHelpHandlers(tooltip: Signal<TooltipState | null>) {
  function showHelp(helpElement: HTMLElement | null) {
    const content = helpElement?.dataset.help ?? helpElement?.dataset.focusHelp;
    const bounds = helpElement?.getBoundingClientRect();
    tooltip.value = content && bounds ? { content, x: bounds.left, y: bounds.bottom } : null;
  }
  const hideTooltip = () => showHelp(null);
  return {
    onPointerOver(event: Event) {
      showHelp((event.target as Element).closest<HTMLElement>("[data-help]"));
    },
    onFocusIn(event: Event) {
      const target = event.target as Element;
      if (!target.matches(":focus-visible")) return;
      showHelp(target.closest<HTMLElement>("[data-help], [data-focus-help]"));
    },
    onFocusOut: hideTooltip,
    onPointerLeave: hideTooltip,
    onPointerDown: hideTooltip,
    onKeyDown: hideTooltip,
  };
}

export function Tooltip() {
  const tooltip = useExplorerContext().tooltip.value;
  const tooltipRef = useRef<HTMLDivElement>(null);

  useLayoutEffect(() => {
    const element = tooltipRef.current;
    if (!tooltip || !element?.parentElement) return;
    const frameBounds = element.parentElement.getBoundingClientRect();
    const left = Math.min(
      tooltip.x - frameBounds.left,
      frameBounds.width - element.offsetWidth - MARGIN_PX,
    );
    const topIfBelow = tooltip.y - frameBounds.top + MARGIN_PX;
    const maxTop = getVisibleBottom(element.parentElement) - frameBounds.top - element.offsetHeight;
    const topIfAbove = topIfBelow - element.offsetHeight - ANCHOR_CLEARANCE_PX;
    const top = topIfBelow < maxTop ? topIfBelow : Math.min(Math.max(topIfAbove, 0), maxTop);
    element.style.translate = `${Math.max(left, MARGIN_PX)}px ${top}px`;
  }, [tooltip]);

  if (!tooltip) return null;
  return (
    <div class="xi-tooltip" role="tooltip" ref={tooltipRef}>
      {typeof tooltip.content === "string" ? (
        tooltip.content
      ) : (
        <dl>
          {Object.entries(tooltip.content).map(([name, value]) => (
            <Fragment key={name}>
              <dt>{name}</dt>
              <dd>{String(value)}</dd>
            </Fragment>
          ))}
        </dl>
      )}
    </div>
  );
}
