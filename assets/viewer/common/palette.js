// The colours. A test holds them equal to those of tracing/report/palette.py.

export const COLOURS = {
  accepted: "#2478c8",
  rejected: "#d55e00",
  wanted: "#e69f00",
  bonus: "#009e73",
  other: "#cc79a7",
  sky: "#56b4e9",
  penalty: "#8a5cd6",
  grey: "#8b95a5",
};

/**
 * How each cause of a step's end is drawn, in the order of their chips.
 * @type {Record<string, { colour: string }>}
 */
export const CAUSES = {
  "all accepted": { colour: COLOURS.bonus },
  penalized: { colour: COLOURS.penalty },
  "lost the draw": { colour: COLOURS.sky },
  overruled: { colour: COLOURS.other },
  "not picked": { colour: COLOURS.wanted },
  "not a candidate": { colour: COLOURS.rejected },
  rejected: { colour: COLOURS.rejected },
  stopped: { colour: COLOURS.grey },
  plain: { colour: COLOURS.grey },
};

export const FONT =
  'Inter, "Segoe UI", system-ui, -apple-system, "Helvetica Neue", Arial, sans-serif';

/** @type {Record<"light" | "dark", Look>} */
export const LOOKS = {
  light: { ink: "#1b2430", faint: "#5d6878", grid: "#e4e8ee", paper: "#ffffff" },
  dark: { ink: "#e8ecf2", faint: "#9aa5b5", grid: "#2b3340", paper: "#161b23" },
};

/**
 * Returns a colour, given as "#rrggbb", with this opacity.
 * @param {string} colour
 * @param {number} opacity
 */
export function tint(colour, opacity) {
  const red = parseInt(colour.slice(1, 3), 16);
  const green = parseInt(colour.slice(3, 5), 16);
  const blue = parseInt(colour.slice(5, 7), 16);
  return `rgba(${red},${green},${blue},${opacity.toFixed(2)})`;
}
