import { useLayoutEffect, useRef } from "preact/hooks";
import { useExplorerContext } from "./context.ts";

function isLightColor(color: string) {
  // A canvas converts any CSS colour notation to RGB.
  const canvasContext = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  if (!canvasContext) return false;
  canvasContext.fillStyle = color;
  canvasContext.fillRect(0, 0, 1, 1);
  const [red = 0, green = 0, blue = 0] = canvasContext.getImageData(0, 0, 1, 1).data;
  return (red + green + blue) / 3 > 140;
}

/** Detects the host's theme from the inherited text colour: light text implies a dark theme. */
export function ThemeProbe() {
  const { isDark } = useExplorerContext();
  const probeRef = useRef<HTMLDivElement>(null);

  useLayoutEffect(() => {
    const element = probeRef.current as HTMLDivElement;
    const updateTheme = () => {
      // Printing switches to light colours, but would not wait for the charts to redraw.
      if (matchMedia("print").matches) return;
      if (element.isConnected) isDark.value = isLightColor(getComputedStyle(element).color);
    };
    const resizeObserver = new ResizeObserver(updateTheme);
    const attributeObserver = new MutationObserver(updateTheme);
    const colorSchemeQuery = matchMedia("(prefers-color-scheme: dark)");
    resizeObserver.observe(element);
    attributeObserver.observe(document.documentElement, { attributes: true });
    attributeObserver.observe(document.body, { attributes: true });
    colorSchemeQuery.addEventListener("change", updateTheme);
    updateTheme();
    return () => {
      resizeObserver.disconnect();
      attributeObserver.disconnect();
      colorSchemeQuery.removeEventListener("change", updateTheme);
    };
  }, []);

  return <div style="height: 1px; color: var(--jp-content-font-color1, inherit)" ref={probeRef} />;
}
