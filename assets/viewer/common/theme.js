// The light and the dark theme, and redrawing what depends on them.

import { LOOKS } from "./palette.js";

/** Returns the colours of the page's theme. */
export function currentLook() {
  return document.body.classList.contains("dark") ? LOOKS.dark : LOOKS.light;
}

/**
 * Calls `redraw` whenever the node gets a new width (it may have been hidden) or the page a new
 * theme.
 * @param {HTMLElement} node
 * @param {() => unknown} redraw
 * @returns {() => void} A function that stops the watching.
 */
export function onLookChange(node, redraw) {
  let lastState = "";

  function redrawIfChanged() {
    const state = `${node.clientWidth} ${currentLook().ink}`;
    if (state !== lastState && node.clientWidth) {
      redraw();
    }
    lastState = state;
  }

  const sizeObserver = new ResizeObserver(redrawIfChanged);
  const themeObserver = new MutationObserver(redrawIfChanged);
  sizeObserver.observe(node);
  themeObserver.observe(document.body, { attributeFilter: ["class"] });
  return () => {
    sizeObserver.disconnect();
    themeObserver.disconnect();
  };
}

/** Keeps the page in the system's theme. In the app, Gradio does this. */
export function followSystemTheme() {
  const darkScheme = matchMedia("(prefers-color-scheme: dark)");

  function applyTheme() {
    document.body.classList.toggle("dark", darkScheme.matches);
  }

  darkScheme.onchange = applyTheme;
  applyTheme();
}
