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

/** @type {Record<string, { colour: string, meaning: string }>} */
export const CAUSES = {
  "all accepted": { colour: COLOURS.bonus, meaning: "Every draft was accepted" },
  penalized: {
    colour: COLOURS.penalty,
    meaning: "A presence, frequency or repetition penalty turned the target from the draft",
  },
  "lost the draw": {
    colour: COLOURS.sky,
    meaning: "The draft was possible, but lost the min(1, p / q) draw",
  },
  overruled: {
    colour: COLOURS.other,
    meaning: "The wanted token was the unary top 1, and the selector moved off it",
  },
  "not picked": { colour: COLOURS.wanted, meaning: "The wanted token was another candidate" },
  "not a candidate": { colour: COLOURS.rejected, meaning: "The drafter missed the wanted token" },
  rejected: { colour: COLOURS.rejected, meaning: "The trace holds too little to say why" },
  stopped: { colour: COLOURS.grey, meaning: "The answer ended" },
  plain: { colour: COLOURS.grey, meaning: "Nothing was drafted" },
};

export const FONT =
  'Inter, "Segoe UI", system-ui, -apple-system, "Helvetica Neue", Arial, sans-serif';

/** @type {Record<"light" | "dark", Look>} */
export const LOOKS = {
  light: { ink: "#1b2430", faint: "#5d6878", grid: "#e4e8ee", paper: "#ffffff" },
  dark: { ink: "#e8ecf2", faint: "#9aa5b5", grid: "#2b3340", paper: "#161b23" },
};

/** @param {string} colour @param {number} alpha */
export function tint(colour, alpha) {
  const [r, g, b] = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  return `rgba(${r},${g},${b},${alpha.toFixed(2)})`;
}
