import { LOOKS } from "./palette.js";

export const look = () => LOOKS[document.body.classList.contains("dark") ? "dark" : "light"];

/**
 * Call `redraw` whenever the node gets a new width (it may have been hidden) or the page a new theme.
 * @param {HTMLElement} node @param {() => unknown} redraw @returns {() => void} Ends that.
 */
export function onLookChange(node, redraw) {
  let before = "";
  const check = () => {
    const now = `${node.clientWidth} ${look().ink}`;
    if (now !== before && node.clientWidth) redraw();
    before = now;
  };
  const [size, theme] = [new ResizeObserver(check), new MutationObserver(check)];
  size.observe(node);
  theme.observe(document.body, { attributeFilter: ["class"] });
  return () => [size, theme].forEach((observer) => observer.disconnect());
}

/** For a page that is not the app's, where Gradio does this. */
export function followSystemTheme() {
  const scheme = matchMedia("(prefers-color-scheme: dark)");
  const follow = () => document.body.classList.toggle("dark", scheme.matches);
  scheme.onchange = follow;
  follow();
}
