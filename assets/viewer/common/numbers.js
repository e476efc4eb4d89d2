/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
/** @param {number} count */
export const range = (count) => Array.from({ length: count }, (_, index) => index);
/** @param {number[]} values */
export const sum = (values) => values.reduce((a, b) => a + b, 0);
/** @param {number} share */
export const percent = (share) => `${Math.round(100 * share)}%`;
/** @param {number} count @param {string} noun */
export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {Figure | null | undefined} value */
export function fixed(value, places = 2) {
  if (value == null) return "–";
  if (typeof value !== "number" || !Number.isFinite(value)) return String(value);
  return (
    Math.abs(value) < 1e5 || !places ? value.toFixed(places) : value.toExponential(1)
  ).replace("-", "−");
}

/** @param {Figure | null | undefined} value */
export function probability(value) {
  if (value === 0 || value === 1) return String(value);
  const tiny = typeof value === "number" && value > 0 && value < 0.001;
  return tiny ? value.toExponential(0).replace("-", "−") : fixed(value, 3);
}

/** @param {Figure[]} row */
export function softmax(row) {
  const finite = row.map((value) => (typeof value === "number" ? value : -Infinity));
  const top = Math.max(...finite);
  const weights = finite.map((value) => Math.exp(value - top) || 0);
  const total = sum(weights) || 1;
  return weights.map((weight) => weight / total);
}

/** With true minus signs. @param {string} figure */
export const signed = (figure) => figure.replace(/(?<=^|[ (])-(?=\d)/g, "−");

/** The number that a cell starts with, as in "−0.22 (−0.40 to +0.03)"; NaN if it is no figure. @param {Cell} cell */
export function figureIn(cell) {
  if (typeof cell === "number") return cell;
  const found = /^([-+−]?\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?)(?:%|×| ms| \(.*\))?$/.exec(cell ?? "");
  return found ? Number(found[1].replace("−", "-").replaceAll(",", "")) : NaN;
}

/** Sorts figures by size and texts by the alphabet. Empty cells go last. @param {Cell} a @param {Cell} b @param {number} sign */
export function compareCells(a, b, sign) {
  const empty = [a, b].map((cell) => Number(cell == null || cell === "" || cell === "–"));
  if (empty[0] || empty[1]) return empty[0] - empty[1];
  const gap = figureIn(a) - figureIn(b);
  return (
    sign * (Number.isNaN(gap) ? String(a).localeCompare(String(b), "en", { numeric: true }) : gap)
  );
}
